"""Tries one claim on one agent, point by point, until one fails."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import tee

from ..checks.end_states.compare import compare
from ..checks.end_states.rules import Rules
from ..checks.end_states.unsteady import without_the_unsteady
from ..deployment.unsettled import Unsettled
from ..errors import CannotTell, FleetFailure, PointMissed, Skip
from ..faults.troubles.preemption import Preemption
from ..fleet.simfleet import SimFleet
from ..scenario.case import CaseBuilder, known_agent
from ..scenario.shrink import shrink
from .attempt import ClaimResult, OnTrial, try_point
from .errors.points import ErrorPoints
from .journeys.points import JourneyErrorPoints, JourneyPoints
from .limits import limits, why_no_point
from .points import Point, Points
from .references import FailsUndisturbed, Setup, reference, undisturbed
from .schedules import Explorer, Schedule
from .trial import NothingChanged
from .upgrades.claim import try_upgrades

_RUNS_OF_A_SINK = 4
_SHRINKING_RUNS = 8


def try_claim(setup: Setup, result: ClaimResult, on_trial: OnTrial = lambda *_: None) -> None:
    """Raises FleetFailure, or Skip where it could not have failed. `on_trial` sees each fleet and its verdict."""
    agent, claim = known_agent(setup.contract, result.agent), result.claim
    if setup.contract.program(agent, setup.backend) == "stand_in":
        raise Skip(f"a stand-in plays {agent} on {setup.backend}, so its claims were not tried")
    try:
        (try_upgrades if claim == "upgrades" else _try_troubles)(setup, result, on_trial)
    except FailsUndisturbed as failure:
        result.point, result.failure = None, failure.broken or failure
        raise FleetFailure(f"Whether {agent} survives {claim} cannot be tried. {failure}") from None


def _try_troubles(setup: Setup, result: ClaimResult, on_trial: OnTrial) -> None:
    agent, claim = result.agent, result.claim
    single, along = (ErrorPoints, JourneyErrorPoints) if claim == "errors" else (Points, JourneyPoints)
    finders = [single(setup, agent), *(along(setup, agent, title) for title in setup.contract.journeys)]
    missed, explorer = Counter[str](), Explorer[Point](agent, setup.seed)
    if claim != "errors":
        finders = _with_effects(setup, finders, agent)
    points: Iterator[Point] = (point for finder in finders for point in finder.of(claim))
    if result.failed_before:
        ahead, points = tee(points)
        _try_again(setup, result.failed_before, ahead, result, on_trial)
    for point in points:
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
    result.notes += [*sorted({note for finder in finders for note in finder.left_out}), *limits(setup, agent, claim)]
    result.notes += [f"a point of {claim} for {agent} was left out: {reason}" for reason in missed]
    if not result.tried:
        raise Skip(f"{claim} could not be tried on {agent}: {next(iter(missed), why_no_point(setup, claim))}")


def _try_again(setup: Setup, failed: Point, points: Iterable[Point], result: ClaimResult, on_trial: OnTrial) -> None:
    """If it is still among the points. A pass counts for nothing, so the rest is tried as in any other run."""
    schedule = [event for event in failed.arranged.timeline if isinstance(event, Preemption)]
    events = [event for event in failed.arranged.timeline if not isinstance(event, Preemption)]
    same = next((each for each in points if each.arranged.timeline == events[: len(each.arranged.timeline)]), None)

    def on_failure(fleet: SimFleet, has_passed: bool) -> None:
        if not has_passed:
            on_trial(fleet, has_passed)

    if same:
        with suppress(CannotTell):
            try_point(setup, same.preempted_by(schedule), result, on_failure)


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
