"""The one interpreter: it carries out every event, faults included, and lets the fleet settle after each."""

import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from ..checks.verdicts import check_counts, check_outcome, holds
from ..contract import Contract, did_you_mean
from ..contract.keys.values import seconds
from ..errors import CannotTell, FleetFailure
from ..faults import FAULTS, say_event
from ..faults.base import Fault
from ..faults.controls import Controls
from ..faults.troubles.base import Plot, ask_again
from ..faults.troubles.inlet import PointMissed
from ..faults.troubles.outages import let_pass, undergo_outage
from ..faults.troubles.plots import make_plot
from ..history.debts import open_calls
from ..history.entries import Action
from ..history.fresh import of_latest_signal
from ..history.snapshot import Snapshot
from ..predict.frontier import frontier
from ..predict.oracle import Oracle, Outcome
from ..scenario import events, troubles
from ..scenario.case import agent_of
from ..scenario.events import SIGNAL, Event
from . import settling
from . import snapshots as looking
from .chaos import check_intensity, draw_fault
from .deployment import Deployment

_MOST_IN_A_ROW = 1000
_BRIEF = 0.1
log = logging.getLogger("simmatrix.chaos")


@lru_cache(maxsize=8)
def _frontier_ids(contract: Contract) -> frozenset[str]:
    return frozenset(case.id for case in frontier(contract))


@dataclass(frozen=True)
class Played:
    """An event that was asked for; or a fault that chaos drew, with the signal that goes with it."""

    events: tuple[Event, ...]
    drawn: bool = False


@dataclass(frozen=True)
class _Struck:
    event: events.Strike
    fault: Fault
    mark: settling.Mark


class Interpreter:
    def __init__(self, deployment: Deployment, oracle: Oracle) -> None:
        self.played: list[Played] = []
        self.recovery: tuple[Snapshot, Outcome] | None = None
        """What was found and what was predicted, when the fleet did not recover."""
        self._deployment, self._oracle = deployment, oracle
        self._history, self._state = deployment.history, oracle.state
        self._running_at_first = set(self._state.running)
        self._stubs_at_first = dict(self._state.stubs)
        self._ahead = list(deployment.case.timeline)
        self._struck: list[_Struck] = []
        self._awaits_debts = False
        self.settled: Snapshot | None = None
        self.plot: Plot | None = None
        """Of the latest trouble that waited for a signal."""
        self._armed: Event = SIGNAL
        self.promised: dict[str, frozenset[str]] = {}
        self._is_watched = False
        self._window_owed_to: Event | None = None
        """The latest event, if the correlator's window was not waited out after it."""

    @property
    def under_faults(self) -> bool:
        return any(struck.fault.lasts for struck in self._struck)

    def apply(self, event: Event) -> None:
        """Carry out one event, and wait until the fleet has settled."""
        with self._deployment.weighing():
            self._apply(event)

    def _apply(self, event: Event) -> None:
        if not isinstance(event, events.Recover):
            del self._ahead[:1]
        if not isinstance(event, events.Chaos):
            self._play(Played((event,)))
            return
        check_intensity(event.intensity)
        chance = random.Random(f"chaos {self._deployment.seed} {len(self.played)}")
        for _ in range(event.intensity):
            self._play(Played(draw_fault(self._deployment, chance), drawn=True))

    def begin(self, event: Event) -> Outcome:
        """Carry out an event that the oracle follows, without waiting for its effects. Returns what they should be."""
        deployment = self._deployment
        if isinstance(event, events.SendSignal):
            deployment.await_ready()
        before = set(self._state.running)
        predicted = self._oracle.apply(event)
        self._history.excused |= predicted.stranded
        changed = [i for i in self._state.host if (i in before) != (i in self._state.running)]
        self._note(event, str(event))
        if deployment.stubs:
            deployment.stubs.follow(self._state.stubs)
        match event:
            case events.SendSignal():
                deployment.send(event)
            case troubles.StartInOutage(_, duration):
                self._excuse_all()
                undergo_outage(deployment, changed, seconds(duration), are_running=False)
            case events.Start():
                deployment.start(changed)
            case events.Stop():
                for instance in deployment.stop(changed):
                    self._note(events.Kill(instance), f"{instance} outlived SIGTERM and was killed")
                deployment.kill(changed)
            case events.Kill():
                deployment.kill(changed)
            case events.Cut(target):
                deployment.world.cut(self._state.host_of(target))
                deployment.await_ready()
            case events.Reconnect(target):
                deployment.world.reconnect(self._state.host_of(target))
                deployment.await_ready()
        return predicted

    def snapshot(self) -> Snapshot:
        """The settled fleet, for a check to look at. What timers and redeliveries still bring about is in it."""
        with self._deployment.weighing():
            snapshot = self._last_look()
            self._refuse_what_load_has_spoiled(snapshot)
        return snapshot

    def _refuse_what_load_has_spoiled(self, snapshot: Snapshot) -> None:
        """Any check may follow, also a project's own. So none gets to see an outcome that load may have changed."""
        total = self._oracle.total
        is_burst = any(isinstance(event, events.SendSignals) for played in self.played for event in played.events)
        is_predicted = not self._history.excused and not is_burst and not total.chance and not total.exception
        if is_predicted and self._deployment.blame.load_may_explain:
            check_counts(snapshot, total)

    def _last_look(self) -> Snapshot:
        if self.settled is None or not self.settled.signals:
            raise CannotTell("no signal has been sent, so there is nothing to look at")
        if self._deployment.is_open:
            self._sit_out_window()
        # An agent that waits for a paused or stopped one must not run out of patience because we watched.
        repair_is_ahead = any(isinstance(event, events.Start | events.Reconnect | events.Heal) for event in self._ahead)
        is_held_up = self._deployment.paused or (self.plot and not self.plot.is_over)
        if self._deployment.is_open and not is_held_up and not repair_is_ahead:
            self._watch()
        return self.settled

    def look(self, previous: Snapshot | None = None) -> Snapshot:
        """Bus and database as they are now, settled or not."""
        return looking.look(self._deployment, self._oracle.total, previous, self.promised)

    def _play(self, played: Played) -> None:
        self.played.append(played)
        for event in played.events:
            if not self._may_follow_at_once(event):
                self._sit_out_window()
            self._window_owed_to = None
            match event:
                case events.Strike():
                    self._strike(event)
                case events.Resume():
                    self._settle(*self._lift(self._pauses_of(event.target)))
                case events.Heal():
                    self._heal()
                case events.Recover(signal):
                    self._recover(events.SendSignal(signal))
                case troubles.Trouble():
                    self._trouble(event)
                case events.SendSignals(count):
                    self._send_many(count)
                case events.SendSignal():
                    self._send(event, is_last=not self._has_signals_ahead())
                case _:
                    if isinstance(event, events.Start | events.Reconnect):
                        self._let_callers_finish(event)
                    self._change_fleet(event)

    def _may_follow_at_once(self, event: Event) -> bool:
        """An agent that has just started may have set a timer, and a signal could keep that from doing its harm."""
        if isinstance(event, events.SendSignal):
            return not isinstance(self._window_owed_to, events.Start)
        return isinstance(event, events.Start)

    def _change_fleet(self, event: Event) -> None:
        """Where that sets nothing to work, the correlator has no window open, and the next event may come sooner."""
        deployment, mark = self._deployment, self._mark()
        stirred = settling.stirred_since_now(deployment)
        predicted = self.begin(event)
        if not predicted.has_effects and self._is_idle_change(event):
            settling.await_stillness(deployment, deployment.contract.bus.quiet)
            if not stirred():
                self._window_owed_to, self._is_watched = event, False
                self._take_snapshot(self.settled)
                return
        self._settle(mark)

    def _is_idle_change(self, event: Event) -> bool:
        contract = self._deployment.contract
        if not isinstance(event, events.Stop | events.Kill | events.Start):
            return False
        if not contract.window or self._history.excused or self._oracle.total.exception:
            return False
        # A correlator that starts may open windows for what it had stored.
        agents = [contract.agents[agent_of(instance)] for instance in self._state.named(event.target)]
        return not isinstance(event, events.Start) or not any(k.window for a in agents for k in a.all_handlers)

    def _sit_out_window(self) -> None:
        """Before a check, and before an event that could keep something late from happening."""
        if self._window_owed_to:
            self._window_owed_to = None
            deployment = self._deployment
            stirred = settling.stirred_since_now(deployment)
            settling.await_stillness(deployment, deployment.contract.window)
            if stirred():
                settling.await_calm(deployment)
            self._take_snapshot(self.settled and self.settled.previous)

    def _has_signals_ahead(self) -> bool:
        return any(isinstance(event, events.SendSignal | events.SendSignals) for event in self._ahead)

    def _send(self, event: events.SendSignal, *, is_last: bool) -> None:
        mark = self._mark()
        self.begin(event)
        if not (plot := self.plot) or plot.is_over:
            self._settle(mark)
            return
        total = self._oracle.total
        plot.follow(
            lambda unless: settling.await_predicted(self._deployment, total, mark, sure=True, unless=unless),
            is_last=is_last,
        )
        if plot.is_over:
            self._awaits_debts = True
            self._settle(mark, sure=False)
        elif is_last:
            plot.end()
            raise PointMissed(f"the signals never brought the fleet to this point: {say_event(self._armed)}")
        elif not plot.is_hurried:
            self._take_snapshot(self.settled)

    def _send_many(self, count: int) -> None:
        """Each follows as soon as the one before is through. Later ones may rightly be refused, or find none left."""
        deployment, is_predictable = self._deployment, True
        if not 0 < count <= _MOST_IN_A_ROW:
            raise CannotTell(f"wanted 1 to {_MOST_IN_A_ROW:,} signals")
        for number in range(1, count + 1):
            if self.plot and not self.plot.is_over:
                self._send(SIGNAL, is_last=number == count and not self._has_signals_ahead())
                continue
            mark = settling.Mark(self._history.new_id(), self._oracle.total, deployment.read())
            self.begin(SIGNAL)
            if is_predictable:
                is_predictable = settling.await_predicted(deployment, self._oracle.total, mark, sure=True)
            quiet = deployment.contract.bus.quiet
            is_brief = is_predictable and deployment.backend != "in-process"
            settling.await_stillness(deployment, min(quiet, _BRIEF) if is_brief else quiet)
            if number == count:
                self._settle(self._mark())

    def _trouble(self, event: troubles.Trouble) -> None:
        deployment = self._deployment
        self._note(event, str(event))
        match event:
            case troubles.Departure(instance):
                if deployment.backend != "in-process":
                    raise CannotTell(f'only the in-process backend can do "{say_event(event)}"')
                if instance not in self._state.host:
                    raise CannotTell(f'there is no instance "{instance}"; {did_you_mean(instance, self._state.host)}')
                self._history.chooser.departures.add(event)
                return
            case troubles.Idle(duration):
                let_pass(deployment, seconds(duration))
            case troubles.BrokerOutage(agent, duration):
                if not (instances := self._state.up(agent)):
                    raise CannotTell(f"{agent} is not running")
                self._excuse_all()
                undergo_outage(deployment, instances, seconds(duration), are_running=True)
            case _:
                if self.plot and not self.plot.is_over:
                    raise CannotTell(f'one trouble at a time: "{say_event(self._armed)}" still waits for its signal')
                self._excuse_all()
                self.plot, self._armed = make_plot(deployment, event), event
                return
        self._settle(self._mark())

    def _excuse_all(self) -> None:
        self._history.excused.update(self._deployment.contract.agents)

    def _let_callers_finish(self, repair: Event) -> None:
        """The contract says that a handler outputs nothing while an agent that it needs is out of reach."""
        deployment = self._deployment
        if self.settled and open_calls(self._history, deployment.working):
            settling.await_first_calls(deployment)
            # A generated scenario asserts just that, so retries get time to run out. Any other may count on them.
            waits = any(handler.keys.retries for handler in self._history.flow.handlers)
            if (
                not waits
                and repair in deployment.case.timeline
                and deployment.case.id in _frontier_ids(deployment.contract)
            ):
                self._watch()

    def _strike(self, event: events.Strike) -> None:
        deployment, kind = self._deployment, FAULTS[event.fault]
        text = str(say_event(event))
        if not kind.works_on(deployment.world):
            raise CannotTell(f'the {deployment.backend} backend cannot do "{text}": use @in-process or @process')
        in_force = [struck.fault for struck in self._struck if struck.fault.lasts]
        has_others = any(fault.target != event.target for fault in in_force)
        fault = kind(Controls(deployment, self.begin, has_other_faults=has_others), event.target, event.detail)
        mark = self._mark()
        self._struck.append(_Struck(event, fault, mark))
        self._awaits_debts = True
        self._excuse_all()
        log.info("CHAOS %s", text)
        self._note(event, text)
        try:
            fault.apply()
        except CannotTell:
            self._struck.pop()
            raise
        self._settle(self._mark() if kind.sends_signal and not kind.loses_nothing else mark)

    def _pauses_of(self, target: str) -> list[_Struck]:
        named = set(self._state.named(target))
        pauses = [struck for struck in self._struck if struck.fault.frozen and named >= set(struck.fault.frozen)]
        if not pauses:
            raise CannotTell(f"cannot resume {target}: it is not paused, or was paused under another name")
        return pauses

    def _lift(self, lifted: list[_Struck]) -> tuple[settling.Mark, bool]:
        """Returns from when effects are due, which is the start of the first pause, and whether they are sure."""
        pauses = [struck.mark for struck in lifted if self._deployment.paused.intersection(struck.fault.frozen)]
        mark = pauses[0] if pauses else self._mark()
        since = [action.event for action in self._history.actions if action.id > mark.id]
        for struck in reversed(lifted):
            self._struck.remove(struck)
            text = f"healed: {say_event(struck.event)}"
            log.info("CHAOS %s", text)
            self._note(events.Lift(struck.event.target), text)
            struck.fault.undo()
        return mark, not pauses or (len(since) == 2 and isinstance(since[1], events.SendSignal))

    def _heal(self) -> None:
        mark, sure = self._lift(list(self._struck))
        for repair in self._repairs():
            self.begin(repair)
        self._deployment.await_ready()
        self._settle(mark, sure)

    def _repairs(self) -> Iterator[Event]:
        """Reconnect every host, and bring back all but the agents and stubs that the case has in trouble."""
        case, state = self._deployment.case, self._state
        for name, mode in state.stubs.items():
            if mode != "up" and name not in dict(case.stubs):
                yield events.SetStub(name, "up")
        for agent, hosts in case.instances.items():
            for instance, host in hosts.items():
                if host in state.cut:
                    yield events.Reconnect(instance)
            if agent not in case.down and len(state.up(agent)) < len(hosts):
                yield events.Start(agent)

    def _recover(self, signal: events.SendSignal) -> None:
        self._heal()
        self._watch()
        mark = self._mark()
        predicted = self.begin(signal)
        self._settle(mark)
        if not predicted.has_effects and not predicted.accepted:
            raise CannotTell("with these agents down a signal has no outcome, so recovery cannot be seen")
        fresh = of_latest_signal(self._watch())
        try:
            check_outcome(fresh, replace(predicted, lacked=True), is_part=True)
        except FleetFailure as failure:
            failure.args = (f"The fleet did not recover. For a fresh signal after healing:\n{failure}",)
            self.recovery = fresh, predicted
            raise

    def _mark(self) -> settling.Mark:
        tables = self.settled.tables if self.settled and self.settled.signals else None
        return settling.Mark(self._history.new_id(), self._oracle.total, tables)

    def _note(self, event: Event, text: str) -> None:
        troubled = self._state.stubs != self._stubs_at_first
        incomplete = bool(self._state.cut or self._running_at_first - self._state.running or troubled)
        now = self._deployment.world.now()
        self._history.actions.append(Action(self._history.new_id(), now, event, text, self.under_faults, incomplete))

    def _settle(self, since: settling.Mark, sure: bool = True) -> None:
        deployment = self._deployment
        began = deployment.world.now()
        total = self._oracle.total
        if total.exception and not total.chance and not self._struck:
            settling.await_true(deployment, lambda: holds(self.look(self.settled), total))
        else:
            settling.await_predicted(deployment, total, since, sure=sure and not self.under_faults)
        extra = sum(struck.fault.holds_up for struck in self._struck)
        if self._awaits_debts:
            self._awaits_debts = settling.await_debts(deployment)  # one that stays unpaid is waited for once
            if any(message.injected == "copy" and message.id > since.id for message in self._history.counted):
                extra += deployment.world.now() - began  # an agent may work on our copy for as long again
        settling.await_calm(deployment, extra)
        deployment.note_contents()
        self._is_watched = False
        self._take_snapshot(self.settled)

    def _watch(self) -> Snapshot:
        assert self.settled
        if not self._is_watched:
            self._is_watched = True
            settling.watch(self._deployment)
            if self.plot and ask_again(self._deployment):  # an ack_wait may be longer than bus.watch
                settling.await_calm(self._deployment)
            looking.remark_on_unacknowledged(self._deployment)
            self._take_snapshot(self.settled.previous)
        return self.settled

    def _take_snapshot(self, previous: Snapshot | None) -> None:
        self.settled = self.look(previous)
        looking.check_for_drift(self._deployment, self.settled, self._oracle.total)
