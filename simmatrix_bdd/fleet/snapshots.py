"""The snapshots of a running fleet: when each is taken, and what it is held against at once."""

from collections import Counter

from ..bus.nats.protocol import acks
from ..checks.counts import Mismatch
from ..checks.drift import check_dead_letters, check_drift, check_queue_groups
from ..checks.promises import reads_own_tables
from ..checks.verdicts import check_counts
from ..contract.keys.signal import is_direct
from ..deployment import Deployment
from ..deployment.due import Mark, unacknowledged, without_stand_ins
from ..deployment.redelivery import redeliver
from ..deployment.settling import settle, usual_calm, watch
from ..deployment.unsettled import kept_unacknowledged
from ..errors import CannotTell, FleetFailure
from ..faults.gate import all_gates
from ..history.as_tables import history_tables
from ..history.snapshot import Snapshot
from ..history.tables import size
from ..history.traffic import Kind
from ..predict.oracle import Outcome
from ..scenario import events
from ..scenario.case import agent_of
from ..stores.contents import read_contents


class Snapshots:
    def __init__(self, deployment: Deployment) -> None:
        self.settled: Snapshot | None = None
        """As the fleet was when it last settled."""
        self.promised: dict[str, frozenset[str]] = {}
        self._deployment = deployment
        self._is_watched = False

    def mark(self) -> Mark:
        deployment = self._deployment
        tables = self.settled.tables if self.settled and self.settled.signals else None
        contents = deployment.compared_contents() if deployment.observed else {}
        return Mark(deployment.history.new_id(), deployment.oracle.total, tables, contents)

    def look(self) -> Snapshot:
        """Bus and stores as they are now, settled or not."""
        return _look(self._deployment, self.settled, self.promised)

    def take(self) -> None:
        """After an event, once the fleet has settled."""
        self._is_watched = False
        self._keep(self.settled)

    def retake(self) -> None:
        """After a further wait, with no event since the last one."""
        self._keep(self.settled and self.settled.previous)

    def watch(self) -> Snapshot:
        """The settled fleet, with what timers and redeliveries still bring about."""
        deployment = self._deployment
        if not self._is_watched:
            self._is_watched = True
            watch(deployment)
            if all_gates(deployment) and redeliver(deployment):  # an ack_wait may be longer than bus.watch
                settle(deployment, calm=usual_calm(deployment))
            if deployment.observed and not all_gates(deployment) and not deployment.case.involves_the_previous:
                _require_acknowledgements(deployment)
            _remark_on_unacknowledged(deployment)
            self.retake()
        assert self.settled
        return self.settled

    def _keep(self, previous: Snapshot | None) -> None:
        self.settled = _look(self._deployment, previous, self.promised)
        if not self._deployment.observed:
            _check_for_drift(self._deployment, self.settled)


def _look(deployment: Deployment, previous: Snapshot | None, promised: dict[str, frozenset[str]]) -> Snapshot:
    history, total = deployment.history, deployment.oracle.total
    tables = deployment.read()
    records = without_stand_ins(deployment, total.stored).total()
    due = {"entities": total.entities, "evidence": total.entities, "records": records}
    due = dict.fromkeys(due, 0) if total.exception else due
    baseline = deployment.baseline if history.signals else tables
    in_the_flow = [delivery for delivery in history.delivered if history.traffic.kind(delivery.subject) is Kind.FLOW]
    needs_contents = deployment.observed or reads_own_tables(deployment.contract)
    promises, time = deployment.contract.promises, deployment.moment().agents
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
        seen=history_tables(history, time - deployment.world.now()) if promises.all or promises.sometimes else {},
        time=time,
        answers=tuple(
            (history.signal_names[signal.id], history.answers.get(signal.id))
            for signal in history.signals
            if signal.reply or is_direct(signal.channel)
        ),
        contents=read_contents(deployment.contract, deployment.world.stores) if needs_contents else {},
        is_whole=not deployment.case.down and not history.excused and not any(a.incomplete for a in history.actions),
        promised=promised,
    )


def _check_for_drift(deployment: Deployment, snapshot: Snapshot) -> None:
    history = deployment.history
    shown = {instance: deployment.world.subscriptions(instance) for instance in deployment.running}
    check_drift(history, shown)
    check_dead_letters(history)
    if history.actions and isinstance(history.actions[-1].event, events.SendSignal):
        try:
            check_queue_groups(history.flow, shown)
        except FleetFailure as drift:
            is_predicted = not any(action.begins_a_fault for action in history.actions)
            raise (_with_its_cost(drift, snapshot, deployment.oracle.total) if is_predicted else drift) from None


def _with_its_cost(drift: FleetFailure, snapshot: Snapshot, total: Outcome) -> FleetFailure:
    """What went wrong because of it."""
    try:
        check_counts(snapshot, total)
    except Mismatch as mismatch:
        mismatch.details.append(str(drift))
        return mismatch
    except CannotTell:
        pass
    return drift


def _require_acknowledgements(deployment: Deployment) -> None:
    """Unless the scenario has taken away something that the agent may be waiting for."""
    if not deployment.state.absent() and (waiting := unacknowledged(deployment)):
        raise kept_unacknowledged(deployment, waiting)


def _remark_on_unacknowledged(deployment: Deployment) -> None:
    bus, world = deployment.contract.bus, deployment.world
    is_untroubled = not deployment.history.excused and deployment.running == deployment.working
    if not (bus.jetstream and bus.watch and is_untroubled and world.awaits_ack()):
        return
    durable = [each for each in deployment.history.delivered if acks.is_ack_subject(each.reply)]
    counts = Counter((agent_of(each.instance), acks.message_in(each.reply)) for each in durable)
    if again := sorted({agent for (agent, _), count in counts.items() if count > 1}):
        deployment.history.remarks.append(
            f"JetStream kept delivering a message to {', '.join(again)}, for want of an ack"
        )
    else:
        remark = f"a JetStream message was still unacknowledged after bus.watch ({bus.watch:g}s), so it will come again"
        deployment.history.remarks.append(f"{remark}; a bus.watch above the consumer's ack_wait shows what that does")
