"""What is worth waiting for: what is predicted or was observed, and what agents owe for the messages that they got."""

from collections import Counter
from dataclasses import dataclass

from ..checks.answers import is_refusal
from ..history.debts import open_calls, owes_messages, records_due, unanswered_in_the_flow
from ..history.entries import Delivery, Effect
from ..history.tables import Contents, Table, Tables, size
from ..predict.oracle import Outcome
from ..scenario.case import agent_of
from ..scenario.journey import is_a_journey
from .deployment import Deployment
from .observations import Observations, Sign, signs_in_stores, signs_on_the_bus
from .settling import Due

PATIENCE_UNDER_FAULTS = 2.0


@dataclass(frozen=True)
class Mark:
    """A moment in a case, from which effects are awaited."""

    id: int
    """Later entries of the history have higher ones."""
    predicted: Outcome
    """The oracle's total."""
    tables: Tables | None
    """`None` before the first signal."""
    contents: Contents
    """Of an observed fleet."""


def predicted(deployment: Deployment, since: Mark, *, is_sure: bool = True) -> Due:
    """Rows count too, because agents often publish first and save afterwards, and a sink only saves."""
    if deployment.observed:
        return _as_observed(deployment, deployment.observed, since, is_sure=is_sure)
    history, total = deployment.history, deployment.oracle.total
    messages = total.subjects - since.predicted.subjects
    calls = total.calls - since.predicted.calls
    calls = Counter({name: n for name, n in calls.items() if deployment.contract.stubs[name].is_counted})
    deliveries = total.delivered - since.predicted.delivered
    records = without_stand_ins(deployment, total.stored - since.predicted.stored).total()
    rows = {"entities": total.entities - since.predicted.entities, "records": records}
    before = since.tables or deployment.baseline
    has_own_signal = bool(history.signals) and history.signals[-1].id > since.id

    def is_new(effect: Effect) -> bool:
        return ((effect.signal or 0) if has_own_signal else effect.id) > since.id

    def published() -> bool:
        if has_own_signal and deployment.signals.is_answer_due(total.accepted):
            return False
        if calls - Counter(call.exchange.stub for call in history.taken_calls() if is_new(call)):
            return False
        if messages - Counter(message.channel for message in history.counted if is_new(message)):
            return False
        reached = ((agent_of(d.instance), d.channel) for d in history.delivered if is_new(d))
        return not deliveries or not deliveries - history.flow.count_at_sinks(reached)

    def stored() -> bool:
        due = [(query, count) for query, count in rows.items() if count]
        now = deployment.read() if due else {}
        return all(size(now, query) >= size(before, query) + count for query, count in due)

    return Due(published, stored, None if is_sure else PATIENCE_UNDER_FAULTS)


def _as_observed(deployment: Deployment, observed: Observations, since: Mark, *, is_sure: bool) -> Due:
    """The latest signal has to get as far as one like it did, and JetStream must have nothing to deliver again."""
    history, signs = deployment.history, Counter[Sign]()
    has_own_signal = bool(history.signals) and history.signals[-1].id > since.id
    if has_own_signal:
        seen = observed.again if history.signals[1:] else observed.first
        signs = seen.get(history.signal_names[history.signals[-1].id], signs)
    if has_own_signal and is_a_journey(deployment.contract, deployment.case):  # it may rightly take another course
        signs, is_sure = Counter({sign: 1 for sign in signs if not sign.value}), False
    on_bus = Counter({sign: count for sign, count in signs.items() if not sign.is_in_a_store})

    def is_refused() -> bool:
        return has_own_signal and is_refusal(history.answers.get(history.signals[-1].id))

    def published() -> bool:
        if has_own_signal and deployment.signals.is_answer_due(None):
            return False
        return (is_refused() or signs_on_the_bus(history, since.id) >= on_bus) and not unacknowledged(deployment)

    def stored() -> bool:
        return (
            signs == on_bus
            or is_refused()
            or signs_in_stores(since.contents, deployment.compared_contents()) >= signs - on_bus
        )

    return Due(published, stored, None if is_sure and not deployment.state.absent() else PATIENCE_UNDER_FAULTS)


def answer_and_acks(deployment: Deployment) -> Due:
    """Whatever course a signal takes, these come. The next one may need the answer."""
    if not deployment.history.signals:
        return Due()
    is_request = bool(deployment.history.signals[-1].reply)
    return Due(lambda: not deployment.signals.is_answer_due(is_request) and not unacknowledged(deployment))


def unacknowledged(deployment: Deployment) -> list[Delivery]:
    """What JetStream will deliver again to an agent that runs, if that is no periodic message."""
    history = deployment.history
    running = set(map(agent_of, deployment.working)) - history.flow.bystanders
    waiting = [each for each in unanswered_in_the_flow(history) if agent_of(each.instance) in running]
    return waiting if waiting and deployment.world.awaits_ack() else []


def debts(deployment: Deployment, *, needs_are_met: bool = False) -> Due:
    """After a fault, each agent still has to act on what did reach it, however slow it is."""
    history = deployment.history

    def published() -> bool:
        return not owes_messages(history, deployment.working, needs_are_met=needs_are_met)

    def stored() -> bool:
        due = without_stand_ins(deployment, records_due(history, deployment.working, needs_are_met=needs_are_met))
        return not due or not due - (_record_types(deployment.read()) - _record_types(deployment.baseline))

    return Due(published, stored)


def first_calls(deployment: Deployment) -> Due:
    """Before a repair. A slow handler that has yet to ask would find an agent up that the case had down for it."""
    history = deployment.history
    return Due(lambda: all(map(history.inputs.answers, open_calls(history, deployment.working))))


def without_stand_ins(deployment: Deployment, records: Counter[str]) -> Counter[str]:
    played = deployment.history.flow.types_stored_by(deployment.stand_ins)
    return Counter({name: count for name, count in records.items() if name not in played})


def _record_types(tables: Tables) -> Counter[str]:
    records = tables.get("records")
    return Counter(str(row.get("type")) for row in records.dicts()) if isinstance(records, Table) else Counter()
