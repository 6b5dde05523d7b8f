"""The verdict on one troubled run: its end state has to be that of the same signals, undisturbed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations

from ..contract import placeholders
from ..contract.payloads import leaves
from ..errors import CannotTell, FleetFailure
from ..harness import settling
from ..harness.simfleet import SimFleet
from ..harness.troubles.inlet import PointMissed
from ..harness.troubles.inputs import InputPlot
from ..harness.troubles.outages import let_pass
from ..harness.troubles.stops import StopPlot
from ..history.end_state import ANSWERS, EndState
from ..judge.end_states import wording
from ..judge.end_states.compare import Comparison, changes_something, compare, compare_two
from ..judge.end_states.diagnosis import diagnose
from ..judge.end_states.rules import Field, Rules, entry_for
from ..judge.end_states.unsteady import without_the_unsteady
from ..model import troubles
from ..model.events import SIGNAL, Event, SendSignal, SendSignals, SetStub
from .answers import fields_that_follow_the_order, struck_signals, works_on_after_answering
from .capture import end_state
from .references import Reference, Setup, inputs_in, reference, undisturbed

_FEW = 3
"""Up to so many signals, every order is run."""
_RUNS_BEFORE_BLAME = {"in-process": 16, "process": 10, "docker": 10}
"""Undisturbed ones. A value that is one of two at random then passes for steady once in 500 times, or less."""
_LOOK_AGAIN, _LONG_WAIT = 0.5, 0.1
_AT_ONCE = troubles.Gather | troubles.Meet | troubles.AtOnce


class EndStateDiffers(FleetFailure):
    def __init__(self, text: str, parts: list[str], is_passed_on: bool) -> None:
        super().__init__(text)
        self.parts, self.is_passed_on = parts, is_passed_on


class NothingChanged(CannotTell):
    pass


@dataclass
class Leniency:
    """What comparisons let pass. Fields are named as in `state.ignore`."""

    unsteady: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)

    def add(self, rules: Rules) -> None:
        self.unsteady |= set(map(entry_for, rules.hidden))
        self.unsteady |= {f"a word of {entry_for(field)}" for field, _ in rules.blurred}
        self.unsteady |= {f"the exact time in {entry_for(field)}" for field, _ in rules.jitter}
        self.unsteady |= {f"the rows with {kind} in {entry_for(field)}" for field, kind in rules.sporadic}
        self.lists |= set(map(entry_for, rules.shuffled))


class Trial:
    _latest: Comparison

    def __init__(self, fleet: SimFleet, leniency: Leniency) -> None:
        """The fleet has played its timeline, and is still open."""
        self._fleet, self._leniency = fleet, leniency
        self._setup = Setup(fleet.contract, fleet.backend, fleet.seed, fleet.restore)
        fleet.interpreter.snapshot()
        happened = [action.event for action in fleet.history.actions]
        struck = [event for event in happened if not isinstance(event, troubles.Departure)]
        self._troubles = [event for event in struck if isinstance(event, troubles.Trouble)]
        self._signals = [event for event in happened if isinstance(event, SendSignal)]
        self._case = undisturbed(fleet.contract, fleet.case, _without_trouble(happened))
        in_any_order = any(map(self._frees_the_order, self._troubles))
        self._given = replace(
            Rules.of(fleet.contract),
            struck=struck_signals(fleet.deployment),
            in_any_order=in_any_order,
            signals_are_alike=in_any_order and len(self._signals) > _FEW,
        )
        self._steady = self._given
        """With what this trial's undisturbed runs have shown to differ by itself."""
        self._usual = reference(self._setup, self._case)
        self._runs = [self._usual.state()]
        self._outcomes = [self._usual.state()]
        """Those that are right."""
        self._unsettled_answers: set[Field] = set()
        self._joins_tables = True

    def judge(self) -> None:
        """Raises EndStateDiffers; or PointMissed, if the harness's own waiting may have made the difference."""
        self._require_something_to_compare()
        for _ in self._further_looks():
            found = end_state(self._fleet.deployment)
            self._latest = compare(found, self._outcomes, self._rules)
            if not self._latest.differences:
                self._require_something_to_compare()
                self._note_excuses()
                return
        self._rule_out_the_harness()
        raise self._failure(found)

    @property
    def _rules(self) -> Rules:
        return replace(self._steady, joins_tables=self._joins_tables).hiding(*self._unsettled_answers)

    def _require_something_to_compare(self) -> None:
        if changes_something(self._runs[0], self._rules):
            return
        if changes_something(self._runs[0], replace(self._rules, struck=frozenset())):
            raise NothingChanged("only the answer could be compared, and the trouble strikes while it is awaited")
        raise NothingChanged("undisturbed, these signals change nothing that is compared, so there is no verdict")

    def _failure(self, found: EndState) -> EndStateDiffers:
        outcomes = self._outcomes if self._given.in_any_order else self._outcomes[:1]
        wanted = compare(found, outcomes, self._rules).wanted
        differences = diagnose(lambda rules: compare(found, outcomes, rules).differences, self._rules)
        lines = [f"The first effect that differed: {wording.first_differing_effect(found, wanted, differences)}."]
        if self._given.in_any_order and self._latest.mixes_outcomes:
            lines.append("Each part is as after some order of the signals, but no one order explains them all.")
        lines += wording.describe(differences, found, wanted, self._given)
        parts = list(dict.fromkeys(difference.part.title for difference in differences))
        return EndStateDiffers("\n".join(lines), parts, wording.repeats_a_message(found, wanted))

    def _further_looks(self) -> Iterator[None]:
        """What may explain a difference, the cheapest first."""
        yield
        for other in self._alternatives():
            self._outcomes.append(other.state())
            yield
        if self._learn_from_other_orders():
            yield
        self._add_run(self._usual.state(1))
        yield
        yield from self._patience()
        while len(self._runs) < _RUNS_BEFORE_BLAME[self._setup.backend] - 1:
            self._add_run(self._usual.state(len(self._runs)))
            yield
        # The last is made after the trial, so that a value that follows the machine's clock differs between them.
        self._add_run(self._usual.run(len(self._runs)))
        yield

    def _add_run(self, state: EndState) -> None:
        self._runs.append(state)
        self._steady = without_the_unsteady(self._runs, self._given)

    def _other_orders(self) -> Iterator[Reference]:
        """Of many signals, only the reverse."""
        usual = range(len(self._signals))
        orders = list(permutations(usual))[1:] if len(usual) <= _FEW else [tuple(reversed(usual))]
        return (reference(self._setup, self._case, order) for order in orders)

    def _alternatives(self) -> Iterator[Reference]:
        if self._given.in_any_order and not self._given.signals_are_alike:
            yield from self._other_orders()
        plot, history = self._fleet.interpreter.plot, self._fleet.history
        if isinstance(plot, InputPlot) and isinstance(crash := plot.trouble, troubles.Interruption) and plot.point:
            was_accepted = any(answer.accepted for answer in history.answers.values())
            is_the_signal = crash.subject == "signal" or any(
                s.reply == plot.point.arrival.seen.reply != "" for s in history.signals
            )
            if not plot.point.is_durable and not (is_the_signal and was_accepted):
                yield self._with(troubles.Lose(crash.agent, crash.n, crash.subject), in_place_of=crash)

    def _learn_from_other_orders(self) -> bool:
        """Whether the same signals, undisturbed in another order, show a reason to compare less."""
        differences, before = self._latest.differences, self._rules
        overlap = any(isinstance(trouble, troubles.Swap | _AT_ONCE) for trouble in self._troubles)
        if overlap and any(each.part == ANSWERS for each in differences):
            if works_on_after_answering(self._fleet.history):
                orders = [self._runs[0], *(other.state() for other in self._other_orders())]
                self._unsettled_answers = fields_that_follow_the_order(orders, before)
            if self._given.in_any_order:
                self._unsettled_answers.discard((ANSWERS, "status"))
        if self._given.signals_are_alike and any(each.kind == "links" for each in differences):
            # A value that is made from a signal's id, such as a short form of it, does not follow a renaming.
            backwards = next(self._other_orders()).state()
            self._joins_tables = all(each.kind != "links" for each in compare_two(backwards, self._runs[0], before))
        return self._rules != before

    def _patience(self) -> Iterator[None]:
        """What is missing may still come. The wait starts anew whenever something has changed."""
        deployment = self._fleet.deployment
        world, timeout = deployment.world, deployment.contract.bus.timeout
        state, since = end_state(deployment), world.now()
        last = since + timeout * deployment.signals_at_once
        while world.now() < min(since + timeout, last) and any(d.lacks_rows for d in self._latest.differences):
            let_pass(deployment, timeout / 3 if deployment.backend == "in-process" else _LOOK_AGAIN)
            if (now := end_state(deployment)).changes != state.changes:
                settling.await_calm(deployment)
                state, since = now, world.now()
                yield

    def _note_excuses(self) -> None:
        self._leniency.add(self._steady)
        notes = self._leniency.notes
        if self._usual.note:
            notes.add(self._usual.note)
        if self._given.struck and ANSWERS in self._runs[0].changes:
            notes.add("an answer was not compared where the trouble struck while its signal was waiting for it")
        for entry in map(entry_for, self._unsettled_answers):
            notes.add(f"{entry} was not compared where signals overlapped, since it may show work that is half done")
        if not self._joins_tables:
            notes.add("in a burst, each table was compared by itself, since some values are made from a signal's id")

    def _frees_the_order(self, trouble: troubles.Trouble) -> bool:
        """Nothing tells an agent that two signals were swapped, unless they carry their number or their time."""
        if not isinstance(trouble, troubles.Swap):
            return isinstance(trouble, _AT_ONCE)
        contract = self._fleet.contract
        signals = [contract.signal_named(event.name or None) for event in self._signals]
        ways_in = {"signal", *(signal.channel for signal in signals)}
        texts = [text for each in signals for text in (*leaves(each.payload), *each.headers.values(), each.http or "")]
        return {trouble.subject, trouble.other} <= ways_in and not {"seq", "now"} & placeholders.used_in(texts).keys()

    def _rule_out_the_harness(self) -> None:
        fleet = self._fleet
        played = fleet.deployment.stand_ins
        had, usual = (
            Counter(i.agent for i in inputs if i.agent in played) for inputs in (inputs_in(fleet), self._usual.inputs)
        )
        for name in had - usual:
            raise PointMissed(f"the stand-in of {name} was handed a message again, which it cannot tell from a new one")
        if isinstance(plot := fleet.interpreter.plot, StopPlot) and (missed := plot.missed()):
            raise PointMissed(f"a message on {missed[0].channel} was sent to {plot.agent} while it was away")
        for control in self._controls():
            if compare_two(control.state(), self._runs[0], self._rules):
                raise PointMissed(
                    "the wait that the trouble brings about changes the end state by itself, as a timeout would"
                )

    def _controls(self) -> Iterator[Reference]:
        """The same wait, without the trouble."""
        plot = self._fleet.interpreter.plot
        for trouble in self._troubles:
            if isinstance(trouble, troubles.BrokerOutage):
                yield self._with(troubles.Idle(trouble.duration), in_place_of=trouble)
        if not plot or not plot.longest_wait or isinstance(self._troubles[-1], troubles.Postpone):
            return
        seconds, waiting = plot.longest_wait
        if seconds >= min(self._fleet.contract.bus.quiet / 10, _LONG_WAIT):
            wait = troubles.Postpone(plot.agent, waiting.n, waiting.subject, f"{seconds + 0.05:.1f}s")
            yield self._with(wait, in_place_of=self._troubles[-1])

    def _with(self, other: troubles.Trouble, *, in_place_of: troubles.Trouble) -> Reference:
        happened = [action.event for action in self._fleet.history.actions]
        timeline = _without_trouble([other if event is in_place_of else event for event in happened], keep=other)
        return reference(self._setup, replace(self._case, timeline=timeline))


def _without_trouble(happened: list[Event], keep: Event | None = None) -> tuple[Event, ...]:
    kept = [event for event in happened if isinstance(event, SendSignal | SetStub | troubles.Idle) or event is keep]
    first = next(index for index, event in enumerate(kept) if isinstance(event, SendSignal))
    if len(kept) - first > _FEW and all(event == SIGNAL for event in kept[first:]):
        return (*kept[:first], SendSignals(len(kept) - first))
    return tuple(kept)
