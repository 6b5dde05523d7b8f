"""When a fleet has settled: what was predicted has been seen, and then bus and database stayed unchanged.

Giving up on a prediction is no failure. The Then-steps say what is missing.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ..checks.drift import stray_outputs
from ..errors import OutOfTime
from ..history.debts import open_calls, owes_messages, records_due
from ..history.entries import Effect, Rest
from ..history.tables import Table, Tables, size
from ..predict.oracle import Outcome
from ..scenario.case import agent_of
from .deployment import Deployment

_PATIENCE_UNDER_FAULTS = 2.0
_LONGEST_WATCH = 1.0
Condition = Callable[[], object]


@dataclass(frozen=True)
class Mark:
    """A moment in a case, from which effects are awaited."""

    id: int
    """Later entries of the history have higher ones."""
    predicted: Outcome
    """The oracle's total."""
    tables: Tables | None
    """`None` before the first signal."""


def never() -> bool:
    return False


def await_predicted(
    deployment: Deployment, total: Outcome, since: Mark, *, sure: bool, unless: Condition = never
) -> bool:
    """Rows count too, because agents often publish first and save afterwards, and a sink only saves."""
    history, bus = deployment.history, deployment.contract.bus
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

    seconds = bus.timeout if sure else min(bus.timeout, _PATIENCE_UNDER_FAULTS)
    return _await(deployment, published, stored, seconds, unless)


def await_true(deployment: Deployment, condition: Callable[[], bool]) -> None:
    """Where nothing is predicted, and only the steps say what is due."""
    _await(deployment, lambda: True, condition, deployment.contract.bus.timeout)


def await_debts(deployment: Deployment, *, needs_are_met: bool = False, unless: Condition = never) -> bool:
    """After faults, wait for each agent to act on what did reach it, however slow it is. False if one never did."""
    history = deployment.history

    def published() -> bool:
        return not owes_messages(history, deployment.working, needs_are_met=needs_are_met)

    def stored() -> bool:
        due = without_stand_ins(deployment, records_due(history, deployment.working, needs_are_met=needs_are_met))
        return not due or not due - (_record_types(deployment.read()) - _record_types(deployment.baseline))

    _await(deployment, published, stored, deployment.contract.bus.timeout, unless)
    return published() and stored()


def await_first_calls(deployment: Deployment) -> None:
    """Before a repair. A slow handler that has yet to ask would find an agent up that the case had down for it."""
    history = deployment.history

    def have_asked() -> bool:
        return all(map(history.inputs.answers, open_calls(history, deployment.working)))

    _await(deployment, have_asked, lambda: True, deployment.contract.bus.timeout)


def await_calm(deployment: Deployment, extra: float = 0.0) -> None:
    """Wait until nothing has changed for the correlator's window, `bus.quiet` and `extra` seconds."""
    await_stillness(deployment, deployment.contract.window + deployment.contract.bus.quiet + extra)


def await_stillness(deployment: Deployment, calm: float, unless: Condition = never) -> None:
    world, history, bus = deployment.world, deployment.history, deployment.contract.bus
    deadline = deployment.time_limit(bus.timeout * deployment.signals_at_once + calm)
    seen, since, quiet = _activity(deployment), world.now(), deployment.quiet_time(calm)
    while left := quiet.left():
        if deployment.wait(unless, min(left, world.tick)):
            return
        if (now := _activity(deployment)) != seen:
            seen, since, quiet = now, world.now(), deployment.quiet_time(calm)
            if not deadline.left():
                busy = ", ".join({m.channel: None for m in history.counted if m.time > since - calm})
                raise OutOfTime(
                    f"The fleet did not settle within bus.timeout ({bus.timeout:g}s). "
                    f"Still changing: {busy or 'what the queries return, or calls of stubs'}",
                    deadline.was_cut_short,
                )
    history.rests.append(Rest(since, world.now(), is_watch=False))


def watch(deployment: Deployment) -> None:
    """Go on while a timer or a redelivery may still bring something about, for `bus.watch` at the most."""
    world, before = deployment.world, _activity(deployment)
    began = world.now()
    until = began + deployment.contract.bus.watch
    has_waited = False
    while (left := until - world.now()) > 1e-9 and world.expects_work(until):
        # In-process, one wait has bus.timeout of real time, which a fast poller would use up in a long one.
        deployment.wait(lambda: not world.expects_work(until), min(left, _LONGEST_WATCH))
        has_waited = True
    world.advance(0)  # a real broker can show an acknowledgement before what came with it is in the history
    if has_waited or _activity(deployment) != before:
        await_calm(deployment)
    deployment.history.rests.append(Rest(began, world.now(), is_watch=True))


def stirred_since_now(deployment: Deployment) -> Callable[[], bool]:
    """Says whether anything of the flow has been published, delivered, called or stored since."""
    history = deployment.history
    before, delivered = _activity(deployment), len(history.delivered)

    def stirred() -> bool:
        has_input = any(each.channel in history.flow.listeners for each in history.delivered[delivered:])
        return has_input or _activity(deployment) != before

    return stirred


def _activity(deployment: Deployment) -> object:
    tables = {name: table for name, table in deployment.read().items() if isinstance(table, Table)}
    return len(deployment.history.counted), [resource.activity() for resource in deployment.resources], tables


def _await(
    deployment: Deployment, on_bus: Condition, in_database: Condition, seconds: float, unless: Condition = never
) -> bool:
    """The bus wakes the harness, and the database has to be polled. False if the time ran out."""
    world = deployment.world
    began, deadline = world.now(), deployment.time_limit(seconds)

    def is_pointless() -> bool:
        """Drift fails the case."""
        return bool(unless() or any(stray_outputs(deployment.history)) or deployment.history.unexcused_dead_letters())

    deployment.wait_until(lambda: on_bus() or is_pointless(), deadline)
    while not in_database() and not is_pointless() and (left := deadline.left()):
        deployment.wait(unless, min(left, world.tick, deployment.contract.bus.quiet))
    if deadline.left():
        return True
    deployment.blame.gave_up = True
    deployment.history.rests.append(Rest(began, world.now(), is_watch=False))
    return False


def without_stand_ins(deployment: Deployment, records: Counter[str]) -> Counter[str]:
    played = deployment.history.flow.types_stored_by(deployment.stand_ins)
    return Counter({name: count for name, count in records.items() if name not in played})


def _record_types(tables: Tables) -> Counter[str]:
    records = tables.get("records")
    return Counter(str(row.get("type")) for row in records.dicts()) if isinstance(records, Table) else Counter()
