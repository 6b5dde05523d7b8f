"""Plays a scenario: carries out each event, faults included, and lets the fleet settle after it."""

import random
from dataclasses import dataclass, replace

from ..checks.verdicts import check_counts, check_outcome, holds
from ..deployment import Deployment, due
from ..deployment.changes import carry_out, note
from ..deployment.due import Mark
from ..deployment.settling import Due, settle, usual_calm
from ..errors import CannotTell, FleetFailure
from ..faults.base import ChaosFault, Fault
from ..faults.gate import follow_event, is_hurried, open_gates, require_no_gate
from ..faults.troubles.idle import Idle
from ..history.debts import open_calls
from ..history.latest_signal import of_latest_signal
from ..history.snapshot import Snapshot
from ..predict.flow import require_flow
from ..predict.oracle import Outcome
from ..scenario import events
from ..scenario.events import SIGNAL, Event
from ..scenario.journey import is_a_journey
from .chaos import check_intensity, draw_fault
from .faults_in_force import FaultsInForce, repairs
from .idle_changes import IdleChanges
from .snapshots import Snapshots

_MOST_IN_A_ROW = 1000
_BRIEF, _SECONDS_APART = 0.1, 1.1
_REPAIRS = events.Start | events.Reconnect | events.Heal


@dataclass(frozen=True)
class Played:
    """An event that was asked for; or a fault that chaos drew, with the signal that goes with it."""

    events: tuple[Event, ...]
    drawn: bool = False


class Player:
    def __init__(self, deployment: Deployment) -> None:
        self.played: list[Played] = []
        self.overlapping: set[int] = set()
        """The signals, counted from 0, that were sent before the fleet had settled after the one before."""
        self.snapshots = Snapshots(deployment)
        self.recovery: tuple[Snapshot, Outcome] | None = None
        """What was found and what was predicted, when the fleet did not recover."""
        self._deployment, self._history, self._oracle = deployment, deployment.history, deployment.oracle
        self._faults = FaultsInForce(deployment)
        self._ahead = [event for event in deployment.case.timeline if not isinstance(event, events.Recover)]
        self._awaits_debts = False
        self._idle_changes = IdleChanges(deployment, self.snapshots)

    def apply(self, event: Event) -> None:
        """Carries out one event, and waits until the fleet has settled."""
        if isinstance(event, ChaosFault | events.Chaos | events.Recover):
            require_flow(self._deployment.contract, f'"{event.sentence()}"')
        if not isinstance(event, events.Recover):
            del self._ahead[:1]
        with self._deployment.weighing():
            if not isinstance(event, events.Chaos):
                self._play(Played((event,)))
                return
            check_intensity(event.n)
            chance = random.Random(f"chaos {self._deployment.seed} {len(self.played)}")
            for _ in range(event.n):
                self._play(Played(draw_fault(self._deployment, chance), drawn=True))

    def snapshot(self) -> Snapshot:
        """The settled fleet, for a check to look at. What timers and redeliveries still bring about is in it."""
        deployment, snapshots = self._deployment, self.snapshots
        with deployment.weighing():
            if not snapshots.settled or not snapshots.settled.signals:
                raise CannotTell("no signal has been sent, so there is nothing to look at")
            if not self._may_bring_more_inputs():
                require_no_gate(deployment)
            if deployment.is_open:
                self._idle_changes.sit_out_window()
            if deployment.is_open and not self._may_be_kept_waiting():
                snapshots.watch()
            self._refuse_what_load_has_spoiled(snapshots.settled)
        return snapshots.settled

    def _may_be_kept_waiting(self) -> bool:
        """An agent that waits for what the scenario has yet to bring back must not give up because we watched."""
        is_repair_ahead = any(isinstance(event, _REPAIRS) for event in self._ahead)
        return is_repair_ahead or bool(self._deployment.paused or open_gates(self._deployment))

    def _refuse_what_load_has_spoiled(self, snapshot: Snapshot) -> None:
        """Any check may follow, also a project's own. So none gets to see an outcome that load may have changed."""
        total = self._oracle.total
        is_burst = any(isinstance(event, events.SendSignals) for played in self.played for event in played.events)
        is_predicted = not self._history.excused and not is_burst and not total.chance and not total.exception
        if is_predicted and self._deployment.blame.load_may_explain:
            check_counts(snapshot, total)

    def _play(self, played: Played) -> None:
        self.played.append(played)
        for event in played.events:
            self._idle_changes.before(event)
            if isinstance(event, events.Start | events.Reconnect):
                self._let_callers_finish()
            match event:
                case Fault():
                    self._begin(event)
                case events.Resume():
                    self._settle(*self._faults.lift(self._faults.pauses_of(event.target), self.snapshots.mark()))
                case events.Heal():
                    self._heal()
                case events.Recover(signal):
                    self._recover(events.SendSignal(signal))
                case events.SendSignals(count):
                    self._send_many(count)
                case events.SendSignal():
                    self._send(event)
                case _:
                    self._change_fleet(event)

    def _begin(self, fault: Fault) -> None:
        deployment, mark = self._deployment, self.snapshots.mark()
        if isinstance(fault, ChaosFault):
            if fault.sends_signal:
                require_no_gate(deployment)
            self._awaits_debts = True
            self._faults.begin(fault, mark)
            if fault.sends_signal and not fault.loses_nothing:
                mark = self.snapshots.mark()
        else:
            note(deployment, fault)
            if fault.excuses_dead_letters:
                deployment.excuse_dead_letters()
            fault.begin(deployment)
        if fault.strikes_at_once:
            self._settle(mark)

    def _may_bring_more_inputs(self) -> bool:
        signals = events.SendSignal | events.SendSignals
        return any(isinstance(event, signals | _REPAIRS | events.Resume | Idle) for event in self._ahead)

    def _send(self, signal: events.SendSignal, *, are_more_coming: bool = False) -> None:
        self._await_another_second()
        if any(gate.signals and (gate.trouble.hurries or gate.held) for gate in open_gates(self._deployment)):
            self.overlapping.add(len(self._history.signals))
        mark = self.snapshots.mark()
        carry_out(self._deployment, signal)
        self._settle(mark, are_more_coming=are_more_coming)

    def _await_another_second(self) -> None:
        """Undisturbed signals must not share a key that is made of the time. With no flow, no count would show that."""
        deployment, sent = self._deployment, self._history.signals
        if sent and deployment.observed and deployment.comparable and deployment.comparable.is_reference:
            deployment.idle(sent[-1].time + _SECONDS_APART - deployment.world.now())

    def _send_many(self, count: int) -> None:
        """Each follows as soon as the one before is through. Later ones may rightly be refused, or find none left."""
        deployment, is_predictable = self._deployment, True
        quiet = deployment.contract.bus.quiet
        if not 0 < count <= _MOST_IN_A_ROW:
            raise CannotTell(f"wanted 1 to {_MOST_IN_A_ROW:,} signals")
        if deployment.observed:  # the timers of the early ones may go off one by one, long after the last is through
            deployment.allow_time_for(count)
        for number in range(1, count + 1):
            if open_gates(deployment):
                self._send(SIGNAL, are_more_coming=number < count)
                continue
            mark = replace(self.snapshots.mark(), tables=deployment.read())
            carry_out(deployment, SIGNAL)
            is_predictable = is_predictable and settle(deployment, due.predicted(deployment, mark))
            is_brief = is_predictable and deployment.backend != "in-process"
            settle(deployment, calm=min(quiet, _BRIEF) if is_brief else quiet)
            if number == count:
                self._settle(self.snapshots.mark())

    def _let_callers_finish(self) -> None:
        """Before a repair. The contract says that a handler outputs nothing while what it needs is out of reach."""
        deployment = self._deployment
        if not self.snapshots.settled or not open_calls(self._history, deployment.working):
            return
        settle(deployment, due.first_calls(deployment))
        # Retries that the contract does not know would mix with the next signal's work, so they get time to run out.
        is_signal_next = bool(self._ahead) and isinstance(self._ahead[0], events.SendSignal)
        if is_signal_next and not any(handler.keys.retries for handler in self._history.flow.handlers):
            self.snapshots.watch()

    def _change_fleet(self, event: Event) -> None:
        mark = self.snapshots.mark()
        if not self._idle_changes.carry_out(event):
            self._settle(mark)

    def _heal(self) -> None:
        deployment = self._deployment
        mark, is_sure = self._faults.lift(self._faults.struck, self.snapshots.mark())
        for repair in repairs(deployment):
            carry_out(deployment, repair)
        deployment.await_ready()
        self._settle(mark, is_sure)

    def _recover(self, signal: events.SendSignal) -> None:
        require_no_gate(self._deployment)
        self._heal()
        self.snapshots.watch()
        mark = self.snapshots.mark()
        predicted = carry_out(self._deployment, signal)
        self._settle(mark)
        if not predicted.has_effects and not predicted.accepted:
            raise CannotTell("with these agents down a signal has no outcome, so recovery cannot be seen")
        fresh = of_latest_signal(self.snapshots.watch())
        try:
            check_outcome(fresh, replace(predicted, lacked=True), is_part=True)
        except FleetFailure as failure:
            failure.context.append("The fleet did not recover. For a fresh signal after healing:")
            self.recovery = fresh, predicted
            raise

    def _settle(self, since: Mark, is_sure: bool = True, *, are_more_coming: bool = False) -> None:
        """Lets the troubles strike whose moment has come. While one keeps an input waiting, the fleet cannot settle."""
        deployment = self._deployment
        if open_gates(deployment):
            is_last = not are_more_coming and not self._may_bring_more_inputs()
            follow_event(deployment, due.predicted(deployment, since, is_sure=is_sure), is_last=is_last)
            self._awaits_debts, is_sure = True, False
        if is_hurried(deployment):
            return
        if not deployment.chain.held:
            self._await_effects(since, is_sure)
            deployment.note_contents()
        self.snapshots.take()

    def _await_effects(self, since: Mark, is_sure: bool) -> None:
        deployment, total = self._deployment, self._oracle.total
        began, calm = deployment.world.now(), usual_calm(deployment) + self._faults.longest_delay
        if is_sure and not deployment.state.absent() and is_a_journey(deployment.contract, deployment.case):
            settle(deployment, due.answer_and_acks(deployment))
        if total.exception and not total.chance and not self._faults.struck:  # only its steps say what is due
            settle(deployment, Due(in_stores=lambda: holds(self.snapshots.look(), total)))
        else:
            settle(deployment, due.predicted(deployment, since, is_sure=is_sure and not deployment.lasting_faults))
        if self._awaits_debts:
            debts = due.debts(deployment)
            settle(deployment, debts)
            self._awaits_debts = debts.has_come()  # one that stays unpaid is waited for once
            if any(message.injected == "copy" and message.id > since.id for message in self._history.counted):
                calm += deployment.world.now() - began  # an agent may work on our copy for as long again
        settle(deployment, calm=calm)
