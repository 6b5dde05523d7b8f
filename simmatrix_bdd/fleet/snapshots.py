"""Taking a snapshot of a running fleet, and holding what it does against the contract."""

from collections import Counter

from ..bus.nats.protocol import acks
from ..checks.counts import Mismatch
from ..checks.drift import check_dead_letters, check_drift, check_queue_groups
from ..checks.verdicts import check_counts
from ..errors import CannotTell, FleetFailure
from ..history.as_tables import history_tables
from ..history.snapshot import Snapshot
from ..history.tables import size
from ..predict.oracle import Outcome
from ..scenario import events
from ..scenario.case import agent_of
from . import settling
from .deployment import Deployment


def look(
    deployment: Deployment, total: Outcome, previous: Snapshot | None, promised: dict[str, frozenset[str]]
) -> Snapshot:
    history = deployment.history
    tables = deployment.read()
    records = settling.without_stand_ins(deployment, total.stored).total()
    due = {"entities": total.entities, "evidence": total.entities, "records": records}
    due = dict.fromkeys(due, 0) if total.exception else due
    baseline = deployment.baseline if history.signals else tables
    in_the_flow = [delivery for delivery in history.delivered if delivery.channel in history.flow.listeners]
    return Snapshot(
        contract=deployment.contract,
        messages=tuple(history.counted),
        signals=tuple(history.signals),
        deliveries=tuple(d for d in in_the_flow if agent_of(d.instance) not in history.flow.bystanders),
        tables=tables,
        baseline=baseline,
        previous=previous,
        stand_ins=deployment.stand_ins,
        may_lack=frozenset(
            query for query, rows in due.items() if rows <= max(0, size(tables, query) - size(baseline, query))
        ),
        calls=tuple(history.taken_calls()),
        answer=history.answers.get(history.signals[-1].id) if history.signals else None,
        requests=tuple(history.requests),
        seen=history_tables(history) if deployment.contract.promises.all else {},
        is_whole=not deployment.case.down and not history.excused and not any(a.incomplete for a in history.actions),
        promised=promised,
    )


def check_for_drift(deployment: Deployment, snapshot: Snapshot, total: Outcome) -> None:
    history = deployment.history
    shown = {instance: deployment.world.subscriptions(instance) for instance in deployment.running}
    check_drift(history, shown)
    check_dead_letters(history)
    if history.actions and isinstance(history.actions[-1].event, events.SendSignal):
        try:
            check_queue_groups(history.flow, shown)
        except FleetFailure as drift:
            is_predicted = not any(isinstance(action.event, events.Strike) for action in history.actions)
            raise (_with_its_cost(drift, snapshot, total) if is_predicted else drift) from None


def _with_its_cost(drift: FleetFailure, snapshot: Snapshot, total: Outcome) -> FleetFailure:
    """What went wrong because of it."""
    try:
        check_counts(snapshot, total)
    except Mismatch as mismatch:
        mismatch.args = (f"{mismatch}\n{drift}",)
        return mismatch
    except CannotTell:
        pass
    return drift


def remark_on_unacknowledged(deployment: Deployment) -> None:
    bus, world = deployment.contract.bus, deployment.world
    is_untroubled = not deployment.history.excused and deployment.running == deployment.working
    if not (bus.jetstream and bus.watch and is_untroubled and world.awaits_ack()):
        return
    durable = [each for each in deployment.history.delivered if acks.is_ack_subject(each.reply)]
    counts = Counter((agent_of(each.instance), acks.message_in(each.reply)) for each in durable)
    if again := sorted({agent for (agent, _), count in counts.items() if count > 1}):
        deployment.remarks.append(f"JetStream kept delivering a message to {', '.join(again)}, for want of an ack")
    else:
        remark = f"a JetStream message was still unacknowledged after bus.watch ({bus.watch:g}s), so it will come again"
        deployment.remarks.append(f"{remark}; a bus.watch above the consumer's ack_wait shows what that does")
