"""Tries one claim on one agent, point by point, until one fails."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ..checks.end_states.compare import compare
from ..checks.end_states.rules import Rules
from ..checks.end_states.unsteady import without_the_unsteady
from ..checks.promises import BrokenPromise, promise_kept
from ..contract.keys.claims import Claim
from ..deployment.unsettled import Unsettled
from ..errors import CannotTell, FleetFailure, PointMissed, Skip
from ..faults.effects import Interruption
from ..faults.gate import all_gates
from ..faults.troubles.crash import Crash
from ..faults.troubles.fail import Fail, failings
from ..faults.troubles.preemption import Choice, chooser_of
from ..fleet.simfleet import SimFleet
from ..history.output.text import printable
from ..masking import mask
from ..scenario import phrases
from ..scenario.case import Case, CaseBuilder, known_agent
from ..scenario.events import SIGNAL, Event, SendSignal, SendSignals
from ..scenario.gherkin import Step, indented, step_lines
from ..scenario.shrink import shrink
from .errors.account import add_account
from .errors.points import ErrorPoints, with_its_signal_again
from .journeys.points import JourneyErrorPoints, JourneyPoints
from .limits import limits, why_no_point
from .points import Point, Points
from .references import FailsUndisturbed, Setup, reference, undisturbed
from .schedules import USUAL_BUDGET, Explorer, Schedule
from .trial import EndStateDiffers, Leniency, NothingChanged, Trial

OnTrial = Callable[[SimFleet, bool], None]
_LONGEST_DETAIL = 100
_RUNS_OF_A_SINK = 4
_SHRINKING_RUNS = 8


@dataclass
class ClaimResult:
    agent: str
    claim: Claim
    tried: int = 0
    leniency: Leniency = field(default_factory=Leniency)
    notes: list[str] = field(default_factory=list)
    budget: int = USUAL_BUDGET
    """The most schedules that are tried beyond each point's plain one."""
    schedules: int = 0
    is_exhaustive: bool = False
    point: Point | None = None
    """Where it failed."""
    failure: FleetFailure | None = None


def try_claim(setup: Setup, result: ClaimResult, on_trial: OnTrial = lambda *_: None) -> None:
    """Raises FleetFailure, or Skip where it could not have failed. `on_trial` sees each fleet and its verdict."""
    agent, claim = known_agent(setup.contract, result.agent), result.claim
    if setup.contract.program(agent, setup.backend) == "stand_in":
        raise Skip(f"a stand-in plays {agent} on {setup.backend}, so its claims were not tried")
    single, along = (ErrorPoints, JourneyErrorPoints) if claim == "errors" else (Points, JourneyPoints)
    finders = [single(setup, agent), *(along(setup, agent, title) for title in setup.contract.journeys)]
    missed, explorer = Counter[str](), Explorer[Point](agent, setup.seed)
    try:
        if claim != "errors":
            finders = _with_effects(setup, finders, agent)
        for point in (point for finder in finders for point in finder.of(claim)):
            if point.is_left_to_timing:  # a race is better found by a schedule, whose steps repeat it
                _explore(setup, explorer, result, on_trial)
            try:
                choices = try_point(setup, point, result, on_trial)
            except (PointMissed, NothingChanged) as reason:
                missed[reason.summary] += 1
            else:
                result.tried += 1
                if point.has_schedules:
                    explorer.learn(point, (), choices)
        _explore(setup, explorer, result, on_trial)
        _note_schedules(explorer, result)
    except FailsUndisturbed as failure:
        result.point, result.failure = None, failure.broken or failure
        raise FleetFailure(f"Whether {agent} survives {claim} cannot be tried. {failure}") from None
    result.notes += [*sorted({note for finder in finders for note in finder.left_out}), *limits(setup, agent, claim)]
    result.notes += [f"a point of {claim} for {agent} was left out: {reason}" for reason in missed]
    if not result.tried:
        raise Skip(f"{claim} could not be tried on {agent}: {next(iter(missed), why_no_point(setup, claim))}")


def _with_effects(setup: Setup, finders: list[Points], agent: str) -> list[Points]:
    """An agent may have work only further along a journey, such as after a cancellation."""
    single, *along = finders
    along = [finder for finder in along if isinstance(finder, JourneyPoints) and finder.gives_it_work()]
    try:
        _require_effects(setup, single, agent)
    except Skip:
        if not along:
            raise
        return along
    return [single, *along]


def _require_effects(setup: Setup, points: Points, agent: str) -> None:
    """A sink may update a row or answer the signal all the same, which shows when it is left out."""
    contract = setup.contract
    signals = points.signals()
    if not signals:
        raise Skip(f"no signal that changes anything reaches {agent}, so its claims were not tried")
    if setup.flow.is_seen_at_work(agent):
        return
    for signal in signals:
        cases = (CaseBuilder(contract).take_down(down).then(signal).build() for down in ([], [agent]))
        with_it, without_it = (undisturbed(setup, case, [signal]) for case in cases)
        present = reference(setup, with_it)
        try:
            absent = reference(setup, without_it)
        except (FailsUndisturbed, Unsettled):
            if contract.has_flow:
                raise
            return  # so it matters, and nothing says how the fleet should do without it
        rules = without_the_unsteady([present.state(number) for number in range(_RUNS_OF_A_SINK)], Rules.of(contract))
        differences = compare(absent.state(), [present.state()], rules).differences
        if any(each.part.kind in ("table", "answers") for each in differences):
            return
    raise Skip(f"{agent} has no effect that we can see, so its claims were not tried")


def _explore(setup: Setup, explorer: Explorer[Point], result: ClaimResult, on_trial: OnTrial) -> None:
    while result.schedules < result.budget and not explorer.is_exhausted:
        point, schedule = explorer.next()
        result.schedules += 1
        try:
            with suppress(PointMissed):
                explorer.learn(point, schedule, try_point(setup, point.preempted_by(schedule), result, on_trial))
        except FailsUndisturbed:
            raise
        except FleetFailure:
            runs = _SHRINKING_RUNS if setup.backend == "in-process" else 0  # there, less may fail only by chance
            fewest = shrink(schedule, partial(_fails, setup, point, result), runs).items
            if fewest != schedule:
                try_point(setup, point.preempted_by(fewest), result, on_trial)
            raise


def _note_schedules(explorer: Explorer[Point], result: ClaimResult) -> None:
    result.is_exhaustive = explorer.is_exhausted
    if not result.is_exhaustive:
        result.notes.append(
            f"to find races in {result.agent}, other orders of events were tried, and there are more; "
            f"-D schedules=N tries more than {result.schedules}"
        )


def _fails(setup: Setup, point: Point, result: ClaimResult, schedule: Schedule) -> bool:
    try:
        with suppress(PointMissed):
            try_point(setup, point.preempted_by(schedule), ClaimResult(result.agent, result.claim))
    except FleetFailure:
        return True
    return False


def try_point(setup: Setup, point: Point, result: ClaimResult, on_trial: OnTrial = lambda *_: None) -> list[Choice]:
    """Returns the choices that its run made."""
    fleet = setup.fleet(point.arranged.build())
    try:
        with fleet:
            try:
                fleet.run()
                _judge(fleet, result)
                if (
                    failings(fleet.deployment) and not fleet.is_a_journey
                ):  # it may have left a connection, a lock or a task broken
                    point = with_its_signal_again(point)
                    _judge_another_signal(fleet, point.arranged.timeline[-1], result)
            except FailsUndisturbed:
                raise
            except FleetFailure as failure:
                add_account(failure, fleet.deployment)
                on_trial(fleet, False)
                raise
            on_trial(fleet, True)
    except FailsUndisturbed:
        raise
    except FleetFailure as failure:
        if point.arranged.counts and not isinstance(failure, EndStateDiffers | BrokenPromise):
            _rule_out_the_instances(setup, fleet.case)
        result.point, result.failure = point, failure
        _explain(failure, fleet, point, result)
        raise
    except (PointMissed, NothingChanged):
        raise
    except CannotTell as error:
        raise CannotTell(f"{result.agent}, at {point.words}: {error}") from None
    return chooser_of(fleet.deployment).choices


def _judge(fleet: SimFleet, result: ClaimResult) -> None:
    try:
        Trial(fleet, result.leniency).judge()
    except PointMissed:
        for sentence in fleet.contract.promises.always if fleet.is_a_journey else ():  # these need no comparison
            promise_kept(fleet.snapshot, sentence)
        raise
    for sentence in promises_due(fleet):
        promise_kept(fleet.snapshot, sentence)


def _judge_another_signal(fleet: SimFleet, signal: Event, result: ClaimResult) -> None:
    fleet.apply(signal)
    try:
        _judge(fleet, result)
    except PointMissed as reason:
        result.leniency.notes.add(f"the signal that followed an error was not compared: {reason.summary}")


def _rule_out_the_instances(setup: Setup, case: Case) -> None:
    """Raises FailsUndisturbed if so many instances fail without any trouble. The usual reference has only one."""
    signal = next((event for event in case.timeline if isinstance(event, SendSignal)), SIGNAL)
    reference(setup, replace(case, timeline=(signal,)))


def promises_due(fleet: SimFleet) -> list[str]:
    """A crash may lose a message, an error may be given up on, and a burst may use up what the fleet has to give."""
    may_lose = any(isinstance(event, Interruption | Fail | SendSignals) for event in fleet.case.timeline)
    is_short = set(fleet.case.down) - set(fleet.case.instances)
    return fleet.contract.promises.due(is_healthy=not may_lose and not is_short)


def _explain(failure: FleetFailure, fleet: SimFleet, point: Point, result: ClaimResult) -> None:
    """Puts the point above the failure, and below it what to do and how to repeat it."""
    where = f"({result.claim}, case {fleet.case.id}, {fleet.backend}, seed {fleet.seed})"
    failure.context.insert(0, f"{result.agent} does not survive {point.words}  {where}")
    for choice in chooser_of(fleet.deployment).choices:
        if choice.was_preempted:
            detail = " ".join(mask(choice.step.detail).split())[:_LONGEST_DETAIL]
            aside = f" ({detail})" if detail else ""
            failure.details.append(printable(f"It takes this order: {choice.preemption.sentence()}{aside}."))
    crashes = [event for event in fleet.case.timeline if isinstance(event, Crash)]
    if isinstance(failure, EndStateDiffers) and any((c.side, c.effect) == ("before", "publish") for c in crashes):
        failure.details.append(
            "That publish was lost on its way, as when a host dies. Only a flush or an answer says that it arrived."
        )
    failure.details += [gate.advice for gate in all_gates(fleet.deployment) if gate.advice and gate.is_over]
    failure.details += ["Paste to repeat it:", *indented(step_lines(_steps(point.arranged, failure)))]


def arranging_steps(arranged: CaseBuilder) -> Iterator[Step]:
    for name, (each, _) in arranged.counts.items():
        yield Step("Given", phrases.INSTANCES.write({"agent": name, "n": each}))
    if arranged.down:
        yield Step("Given", phrases.SURVIVORS.write({"group": "agents", "agents": ", ".join(arranged.down)}))
    yield from (event.as_step() for event in arranged.timeline)


def _steps(arranged: CaseBuilder, failure: FleetFailure) -> Iterator[Step]:
    yield from arranging_steps(arranged)
    if isinstance(failure, BrokenPromise):
        yield Step("Then", phrases.PROMISE.write({"text": failure.sentence}))
    else:
        yield Step("Then", phrases.ENDS_UNDISTURBED.write({}))
