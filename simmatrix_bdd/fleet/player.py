"""Plays a scenario: carries out each event, faults included, and lets the fleet settle after it."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..checks.verdicts import check_counts, check_outcome, holds
from ..deployment import Deployment, due
from ..deployment.changes import carry_out, note
from ..deployment.due import Mark
from ..deployment.settling import Calm, Due, settle, usual_calm
from ..errors import CannotTell, FleetFailure
from ..faults.base import ChaosFault, Fault
from ..faults.gate import follow_signal, open_gates
from ..history.debts import open_calls
from ..history.latest_signal import of_latest_signal
from ..history.snapshot import Snapshot
from ..predict.oracle import Outcome
from ..scenario import events
from ..scenario.case import agent_of
from ..scenario.events import SIGNAL, Event
from .chaos import check_intensity, draw_fault
from .faults_in_force import FaultsInForce, repairs
from .snapshots import Snapshots

_MOST_IN_A_ROW = 1000
_BRIEF = 0.1


@dataclass(frozen=True)
class Played:
    """An event that was asked for; or a fault that chaos drew, with the signal that goes with it."""

    events: tuple[Event, ...]
    drawn: bool = False


class Player:
    def __init__(self, deployment: Deployment) -> None:
        self.played: list[Played] = []
        self.snapshots = Snapshots(deployment)
        self.recovery: tuple[Snapshot, Outcome] | None = None
        """What was found and what was predicted, when the fleet did not recover."""
        self._deployment, self._history, self._oracle = deployment, deployment.history, deployment.oracle
        self._faults = FaultsInForce(deployment)
        self._ahead = [event for event in deployment.case.timeline if not isinstance(event, events.Recover)]
        self._awaits_debts = False
        self._window_owed_to: Event | None = None
        """The latest event, if the correlator's window was not waited out after it."""

    def apply(self, event: Event) -> None:
        """Carries out one event, and waits until the fleet has settled."""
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
            if deployment.is_open:
                self._sit_out_window()
            if deployment.is_open and not self._may_be_kept_waiting():
                snapshots.watch()
            self._refuse_what_load_has_spoiled(snapshots.settled)
        return snapshots.settled

    def _may_be_kept_waiting(self) -> bool:
        """An agent that waits for what the scenario has yet to bring back must not give up because we watched."""
        is_repair_ahead = any(isinstance(event, events.Start | events.Reconnect | events.Heal) for event in self._ahead)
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
            if not self._may_follow_at_once(event):
                self._sit_out_window()
            self._window_owed_to = None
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
                    self._send(event, is_last=not self._has_signals_ahead())
                case _:
                    self._change_fleet(event)

    def _begin(self, fault: Fault) -> None:
        deployment, mark = self._deployment, self.snapshots.mark()
        if isinstance(fault, ChaosFault):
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

    def _has_signals_ahead(self) -> bool:
        return any(isinstance(event, events.SendSignal | events.SendSignals) for event in self._ahead)

    def _send(self, signal: events.SendSignal, *, is_last: bool) -> None:
        deployment, mark = self._deployment, self.snapshots.mark()
        carry_out(deployment, signal)
        if not open_gates(deployment):
            self._settle(mark)
            return
        follow_signal(deployment, due.predicted(deployment, mark), is_last=is_last)
        self._awaits_debts = True
        if not open_gates(deployment):
            self._settle(mark, is_sure=False)
        elif not any(gate.trouble.hurries for gate in open_gates(deployment)):
            self.snapshots.take()

    def _send_many(self, count: int) -> None:
        """Each follows as soon as the one before is through. Later ones may rightly be refused, or find none left."""
        deployment, is_predictable = self._deployment, True
        quiet = deployment.contract.bus.quiet
        if not 0 < count <= _MOST_IN_A_ROW:
            raise CannotTell(f"wanted 1 to {_MOST_IN_A_ROW:,} signals")
        for number in range(1, count + 1):
            if open_gates(deployment):
                self._send(SIGNAL, is_last=number == count and not self._has_signals_ahead())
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
        """Where that sets nothing to work, the correlator has no window open, and the next event may come sooner."""
        deployment, mark, has_stirred = self._deployment, self.snapshots.mark(), self._stirred_from_now()
        predicted = carry_out(deployment, event)
        if not predicted.has_effects and self._is_idle_change(event):
            settle(deployment, calm=deployment.contract.bus.quiet)
            if not has_stirred():
                self._window_owed_to = event
                self.snapshots.take()
                return
        self._settle(mark)

    def _is_idle_change(self, event: Event) -> bool:
        contract, state = self._deployment.contract, self._deployment.state
        if not isinstance(event, events.Stop | events.Kill | events.Start):
            return False
        if not contract.window or self._history.excused or self._oracle.total.exception:
            return False
        # A correlator that starts may open windows for what it had stored.
        agents = [contract.agents[agent_of(instance)] for instance in state.named(event.target)]
        return not isinstance(event, events.Start) or not any(k.window for a in agents for k in a.all_handlers)

    def _may_follow_at_once(self, event: Event) -> bool:
        """An agent that has just started may have set a timer, and a signal could keep that from doing its harm."""
        if isinstance(event, events.SendSignal):
            return not isinstance(self._window_owed_to, events.Start)
        return isinstance(event, events.Start)

    def _sit_out_window(self) -> None:
        """Before a check, and before an event that could keep something late from happening."""
        if self._window_owed_to:
            self._window_owed_to = None
            deployment, has_stirred = self._deployment, self._stirred_from_now()
            settle(deployment, calm=deployment.contract.window)
            if has_stirred():
                settle(deployment, calm=usual_calm(deployment))
            self.snapshots.retake()

    def _stirred_from_now(self) -> Callable[[], bool]:
        """Says whether anything of the flow has been published, delivered, called or stored since."""
        history, calm, delivered = self._history, Calm(self._deployment, 0), len(self._history.delivered)

        def has_stirred() -> bool:
            has_input = any(each.channel in history.flow.listeners for each in history.delivered[delivered:])
            return has_input or calm.is_broken()

        return has_stirred

    def _heal(self) -> None:
        deployment = self._deployment
        mark, is_sure = self._faults.lift(self._faults.struck, self.snapshots.mark())
        for repair in repairs(deployment):
            carry_out(deployment, repair)
        deployment.await_ready()
        self._settle(mark, is_sure)

    def _recover(self, signal: events.SendSignal) -> None:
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

    def _settle(self, since: Mark, is_sure: bool = True) -> None:
        deployment, total = self._deployment, self._oracle.total
        began, calm = deployment.world.now(), usual_calm(deployment) + self._faults.longest_delay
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
        deployment.note_contents()
        self.snapshots.take()
