"""Judges one troubled run: its end state has to be that of the same signals, undisturbed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..checks.end_states import wording
from ..checks.end_states.compare import Comparison, changes_something, compare, compare_two
from ..checks.end_states.diagnosis import diagnose
from ..checks.end_states.lines import LineReader
from ..checks.end_states.rules import Field, Rules, entry_for
from ..checks.end_states.running_totals import may_be_flags, numbers_at
from ..checks.end_states.unsteady import without_the_unsteady
from ..checks.end_states.versions import compare_with_either, parts_apart, values_left_behind
from ..deployment.due import unacknowledged
from ..deployment.redelivery import await_retries
from ..errors import CannotTell, FleetFailure, PointMissed
from ..faults.gate import all_gates
from ..faults.troubles.fail import failings
from ..fleet.simfleet import SimFleet
from ..history.end_state import ANSWERS, EndState, Part
from ..history.timeline import Timeline
from ..plurals import first_few
from .answers import fields_that_follow_the_order, struck_signals, works_on_after_answering
from .capture import end_state, signals_of
from .errors.answers import struck_answers
from .errors.outcomes import lacks_only_what_was_given_up
from .expiring_keys import EXPIRY_NOTE, but_for_expiry
from .other_runs import OtherRuns
from .patience import late_changes
from .references import FailsUndisturbed, inputs_in

_RUNS_BEFORE_BLAME = {"in-process": 16, "process": 10, "docker": 10}
"""Undisturbed ones. A value that is one of two at random then passes for steady once in 500 times, or less."""


def _compare(found: EndState, outcomes: Sequence[EndState], rules: Rules) -> Comparison:
    return compare(found, outcomes, rules, compare_with_either)


class EndStateDiffers(FleetFailure):
    def __init__(self, text: str, parts: list[str], is_passed_on: bool, would_pass_ignoring: list[str]) -> None:
        super().__init__(text)
        self.parts, self.is_passed_on = parts, is_passed_on
        self.would_pass_ignoring = would_pass_ignoring
        """The `state.ignore` that would accept it."""
        self.undisturbed: Timeline = ()
        """Of the run that it was compared with."""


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

    def __init__(self, fleet: SimFleet, leniency: Leniency, *, is_hasty: bool = False) -> None:
        """The fleet has played its timeline, and is still open. A hasty trial may blame what only varies by chance."""
        self._runs_before_blame = 0 if is_hasty else _RUNS_BEFORE_BLAME[fleet.backend]
        self._fleet, self._leniency = fleet, leniency
        fleet.player.snapshot()
        self._others = others = OtherRuns(fleet)
        self._had_errors = bool(failings(fleet.deployment))
        self._given = replace(
            Rules.of(fleet.contract),
            struck=struck_signals(fleet.deployment),
            signals_overlap=others.signals_overlap,
            follows_an_error=self._had_errors,
            in_any_order=others.any_order_is_right,
            signals_are_alike=others.any_order_is_right and others.has_many_signals,
        )
        self._given = replace(self._given, given_values=self._given.given_values | others.drawn_values)
        self._usual = others.usual()
        self._runs = [self._usual.state()]
        self._refused: frozenset[int] = frozenset()
        if self._had_errors:
            self._excuse_only_refusals()
        self._steady = self._given
        """With what this trial's undisturbed runs have shown to differ by itself."""
        self._outcomes = [self._usual.state()]
        """Those that are right."""
        self._after_errors: dict[EndState, str] = {}
        """Those of them that only an error allows, each with what sets its run apart."""
        self._lead = round(fleet.deployment.moment().agents - fleet.deployment.began.agents - self._runs[0].seconds)
        """By how many seconds this run has outlasted the undisturbed one."""
        self._unsettled_answers: set[Field] = set()
        self._left_behind: frozenset[tuple[Field, str]] = frozenset()
        self._joins_tables = True
        self._flags: frozenset[Field] = frozenset()
        if others.has_several_signals:
            self._flags = may_be_flags(LineReader(self._runs[0], self._given).all())

    def _excuse_only_refusals(self) -> None:
        """An agent that meets an error is there to answer for it. Other troubles still excuse every answer."""
        self._refused, otherwise = struck_answers(self._fleet.deployment, self._runs[0])
        only_answers = not changes_something(self._runs[0], self._given.hiding((ANSWERS, "")))
        if self._others.has_only_errors:
            self._given = replace(self._given, struck=self._refused if only_answers else self._refused | otherwise)

    def judge(self) -> None:
        """Raises EndStateDiffers; or PointMissed, if the harness's own waiting may have made the difference."""
        self._require_something_to_compare()
        states = []
        for _ in self._further_looks():
            states.append(found := end_state(self._fleet.deployment))
            self._latest = _compare(found, self._outcomes, self._rules)
            if not self._latest.differences or self._differs_only_by_expiry(found) or self._gave_up_a_store():
                self._require_something_to_compare()
                self._note_excuses()
                return
        self._rule_out_the_harness()
        raise self._failure(min(states[0], states[-1], key=self._distance) if self._had_errors else states[-1])

    def _distance(self, found: EndState) -> int:
        """In the long wait for a retry, a timer may have removed what was wrong, along with what was right."""
        return len(_compare(found, self._outcomes, self._rules).differences)

    def _gave_up_a_store(self) -> bool:
        if not lacks_only_what_was_given_up(self._fleet.deployment, self._latest.differences):
            return False
        self._leniency.notes.add("after an error, a store in gives_up_on was allowed to lack some of its rows")
        return True

    def _differs_only_by_expiry(self, found: EndState) -> bool:
        others = but_for_expiry(found, self._outcomes, self._fleet.world.stores)
        if all(_compare(other, self._outcomes, self._rules).differences for other in others):
            return False
        self._leniency.notes.add(EXPIRY_NOTE)
        return True

    @property
    def _rules(self) -> Rules:
        rules = replace(self._steady, joins_tables=self._joins_tables, flags=self._flags, left_behind=self._left_behind)
        return rules.hiding(*self._unsettled_answers)

    def _require_something_to_compare(self) -> None:
        if changes_something(self._runs[0], self._rules) or self._refused:
            return
        if changes_something(self._runs[0], replace(self._rules, struck=frozenset())):
            raise NothingChanged("only the answer could be compared, and the trouble strikes while it is awaited")
        raise NothingChanged("undisturbed, these signals change nothing that is compared, so there is no verdict")

    def _failure(self, found: EndState) -> EndStateDiffers:
        outcomes = self._outcomes if self._given.in_any_order else [self._outcomes[0], *self._after_errors]
        wanted = _compare(found, outcomes, self._rules).wanted
        differences = diagnose(lambda rules: _compare(found, outcomes, rules).differences, self._rules)
        lines = [f"The first effect that differed: {wording.first_differing_effect(found, wanted, differences)}."]
        if wanted in self._after_errors:
            lines.insert(0, f"It comes closest to the run {self._after_errors[wanted]}, called undisturbed below.")
        if self._given.in_any_order and self._latest.mixes_outcomes:
            lines.append("Each part is as after some order of the signals, but no one order explains them all.")
        if apart := [each.title for each in parts_apart(wanted, self._rules) if each in {d.part for d in differences}]:
            lines.append(f"The two versions differ in {first_few(apart)}, but what was found there is of neither.")
            if not any(each.lacks_rows for each in differences):
                lines.append("If two harmless changes only meet there, release them one at a time.")
        lines += wording.describe(differences, found, wanted)
        parts = list(dict.fromkeys(difference.part.title for difference in differences))
        ignore = wording.accepting_state(differences, wanted, self._given)["ignore"]
        failure = EndStateDiffers("\n".join(lines), parts, wording.repeats_a_message(found, wanted), ignore)
        failure.harm, failure.undisturbed = wording.harm_of(differences, found, wanted), wanted.timeline
        failure.advice.last_resorts += wording.last_resorts(differences, wanted, self._given)
        return failure

    def _further_looks(self) -> Iterator[None]:
        """What may explain a difference, the cheapest first."""
        yield
        for other in self._others.also_right():
            self._outcomes.append(other.state())
            yield
        if self._had_errors:
            yield from self._add_outcomes_of_errors()
        yield from self._learn_what_the_previous_leaves()
        if self._lasts_as_long_as_it_takes and self._lead:
            self._make_equally_long()
            yield
        if self._flags and not self._others.has_many_signals:
            self._flags -= self._counting_on()
            yield
        if self._learn_from_other_orders():
            yield
        self._add_run(self._usual.state(1))
        yield
        yield from late_changes(self._fleet.deployment, lambda: self._latest.differences, had_errors=self._had_errors)
        while len(self._runs) < self._runs_before_blame - 1:
            self._add_run(self._usual.state(len(self._runs)))
            yield
        # The last is made after the trial, so that a value that follows the machine's clock differs between them.
        if self._runs_before_blame:
            self._add_run(self._usual.run(len(self._runs)))
            yield
        if self._learn_from_other_orders():  # what has been excused since may have hidden the need
            yield

    def _learn_what_the_previous_leaves(self) -> Iterator[None]:
        apart = parts_apart(self._runs[0], self._rules)
        if any(each.part in apart and each.part.kind == "table" for each in self._latest.differences):
            for other in self._others.of_the_previous_on_new_stores():
                self._left_behind |= set(values_left_behind(other.state(), self._runs[0], self._rules))
                yield

    def _add_outcomes_of_errors(self) -> Iterator[None]:
        for other, troubles in self._others.after_errors(self._refused):
            if all(each.allows(other.state(), self._parts_set_apart(other.state())) for each in troubles):
                self._outcomes.append(other.state())
                self._after_errors[other.state()] = " and ".join(dict.fromkeys(each.words for each in troubles))
                yield
        if self._others.has_several_signals and self._lead > 0:  # the last one waited for the retry
            self._outcomes.append(self._others.lasting_longer(self._lead, before_the_last=True).state())
            yield

    def _parts_set_apart(self, outcome: EndState) -> list[Part]:
        """Where it differs from the undisturbed one."""
        return list(dict.fromkeys(each.part for each in compare_two(outcome, self._runs[0], self._rules)))

    @property
    def _lasts_as_long_as_it_takes(self) -> bool:
        """With no flow, each wait lasts for the fleet's longest pause. After an error, it lasts until the retry."""
        return bool(self._fleet.deployment.observed) or self._had_errors

    def _make_equally_long(self) -> None:
        """Otherwise a timer may fire in only one of two runs."""
        if self._lead > 0:
            self._outcomes.append(self._others.lasting_longer(self._lead).state())
        else:
            self._fleet.deployment.idle(-self._lead)

    def _rule_out_a_timer(self) -> None:
        """Several signals are not equally old in both runs. This lets the last get as old as any of them was."""
        fleet = self._fleet
        watched = fleet.contract.bus.watch if fleet.backend == "in-process" else 0
        seconds = max(1, round(self._runs[0].seconds + max(0, self._lead) - watched))
        if fleet.is_a_journey:
            others = self._others.with_other_timing(max(1, seconds - self._others.waited))
        else:
            others = iter([self._others.lasting_longer(seconds)])
        unexplained = {each.part for each in self._latest.differences}
        for other in others:
            unexplained -= {each.part for each in compare_two(other.state(), self._runs[0], self._rules)}
            if not unexplained:
                raise PointMissed("a timer changes the end state, and the signals are not equally old in both runs")

    def _add_run(self, state: EndState) -> None:
        self._runs.append(state)
        by_version = [self._runs, [run.previous for run in self._runs if run.previous]]
        if any(compare_two(runs[-1], runs[0], self._steady, by_values=False) for runs in by_version if runs):
            self._steady = self._given
            for runs in by_version:
                self._steady = without_the_unsteady(runs, self._steady)

    def _counting_on(self) -> frozenset[Field]:
        """Those of the flags that get more values from more signals, and so are serial numbers after all."""
        try:
            longer = LineReader(self._others.twice_over().state(), self._given)
        except FailsUndisturbed:  # it may have had stock for no more
            return self._flags
        values = {(part, path): set(numbers_at(path, longer.of(part)) or ()) for part, path in self._flags}
        return frozenset(field for field, numbers in values.items() if len(numbers) > 2)

    def _learn_from_other_orders(self) -> bool:
        """Whether the same signals, undisturbed in another order, show a reason to compare less."""
        differences, before = self._latest.differences, self._rules
        if before.signals_overlap and any(each.part == ANSWERS for each in differences):
            if works_on_after_answering(self._fleet.history):
                orders = [self._runs[0], *(other.state() for other in self._others.other_orders())]
                self._unsettled_answers |= fields_that_follow_the_order(orders, before)
            if self._given.in_any_order:
                self._unsettled_answers.discard((ANSWERS, "status"))
        if before.signals_are_alike and before.joins_tables and any(each.kind == "links" for each in differences):
            # A value that is made from a signal's id, such as a short form of it, does not follow a renaming.
            backwards = next(self._others.other_orders()).state()
            self._joins_tables = all(each.kind != "links" for each in compare_two(backwards, self._runs[0], before))
        return self._rules != before

    def _note_excuses(self) -> None:
        self._leniency.add(self._steady)
        notes = self._leniency.notes
        if self._usual.note:
            notes.add(self._usual.note)
        if words := self._after_errors.get(self._latest.wanted):
            parts = first_few([part.title for part in self._parts_set_apart(self._latest.wanted)]) or "nothing"
            notes.add(f"after an error, the fleet was allowed to end like the run {words}. That changes: {parts}")
        if apart := [part.title for part in parts_apart(self._latest.wanted, self._rules)]:
            notes.add(f"the two versions differ in {first_few(apart)}, so each row there could be of either")
        if self._given.struck and ANSWERS in self._runs[0].changes:
            notes.add("an answer was not compared where the trouble struck while its signal was waiting for it")
        for entry in map(entry_for, self._unsettled_answers):
            notes.add(f"{entry} was not compared where signals overlapped, since it may show work that is half done")
        if not self._joins_tables:
            notes.add("in a burst, each table was compared by itself, since some values are made from a signal's id")

    def _refusals(self, state: EndState) -> int:
        signals = self._fleet.contract.all_signals
        answers = map(dict, state.changes.get(ANSWERS, ()))
        return sum(each["status"] in signals.get(each["signal"], signals[None]).may_refuse for each in answers)

    def _rule_out_the_harness(self) -> None:
        fleet = self._fleet
        left = self._runs[0].left_to_the_successor if fleet.deployment.versions.old else None
        if left and left & signals_of(fleet.deployment, unacknowledged(fleet.deployment)):
            raise PointMissed("the previous version leaves a message waiting, and no upgrade came to take it")
        played = fleet.deployment.stand_ins
        had, usual = (
            Counter(i.agent for i in inputs if i.agent in played) for inputs in (inputs_in(fleet), self._usual.inputs)
        )
        for name in had - usual:
            raise PointMissed(f"the stand-in of {name} was handed a message again, which it cannot tell from a new one")
        if self._others.signals_overlap and self._refusals(end_state(fleet.deployment)) > max(
            map(self._refusals, self._outcomes)
        ):
            raise PointMissed("a signal came while another was under way, and was refused as may_refuse allows")
        if self._others.needs_an_answer_to(self._refused):
            raise PointMissed("a signal was refused, and a later one was made from that answer")
        for gate in all_gates(fleet.deployment):
            if objection := gate.objection():
                raise PointMissed(objection)
        if self._lasts_as_long_as_it_takes and (self._others.has_several_signals or self._others.waited):
            self._rule_out_a_timer()
        control = self._others.same_wait()
        if control and compare_two(control.state(), self._runs[0], self._rules):
            raise PointMissed(
                "the wait that the trouble brings about changes the end state by itself, as a timeout would"
            )
        if self._runs_before_blame and (twin := self._others.patient_twin()) and _holds(twin):
            raise PointMissed(
                "it ends right if JetStream delivers again in its own time, and only differs when hurried"
            )


def _holds(fleet: SimFleet) -> bool:
    try:
        with fleet:
            fleet.run()
            return _ends_right(fleet) or (await_retries(fleet.deployment) and _ends_right(fleet))
    except (FleetFailure, CannotTell):
        return False


def _ends_right(fleet: SimFleet) -> bool:
    try:
        Trial(fleet, Leniency()).judge()
    except FleetFailure:
        return False
    return True
