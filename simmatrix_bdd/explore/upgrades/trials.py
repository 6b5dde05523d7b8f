"""Tries the points of `upgrades`, and remembers for the advice which switches are safe."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ...deployment.earlier import EarlierMissing
from ...errors import FleetFailure, PointMissed
from ...faults.troubles.upgrade import InTurn, Migrate, UpgradeAfter
from ...scenario.events import SendSignal
from ..attempt import ClaimResult, OnTrial, try_point
from ..points import Point
from ..references import FailsUndisturbed, Setup
from ..trial import NothingChanged
from .orders import Switch
from .points import UpgradePoints

MIGRATION = "migration"
Task = Switch | str
"""A switch, or the migration."""

_failures: dict[tuple[Setup, Task], Point | None] = {}


def try_points(setup: Setup, points: Iterable[Point], result: ClaimResult, on_trial: OnTrial) -> None:
    for point in points:
        try:
            try_point(setup, point, result, on_trial)
            result.tried += 1
        except (PointMissed, NothingChanged) as reason:
            result.notes.append(f"a point of upgrades for {result.agent} was left out: {reason.summary}")
            if isinstance(reason, EarlierMissing):  # the answer that a later signal lacks may be the very harm
                try_points(setup, _without_its_last_signal(point), result, on_trial)
        except FleetFailure:
            if not (trouble := _harmful_at_one_version(setup, point, result.agent)):
                raise
            result.point = result.failure = None
            result.notes.append(
                f"{result.agent} does not survive {trouble} at one version either, so those points were left out"
            )


def _without_its_last_signal(point: Point) -> list[Point]:
    timeline = point.arranged.timeline
    *earlier, last = (index for index, event in enumerate(timeline) if isinstance(event, SendSignal))
    return [replace(point, arranged=replace(point.arranged, timeline=timeline[:last]))] if earlier else []


def _harmful_at_one_version(setup: Setup, point: Point, agent: str) -> str:
    """What the point asks beyond an upgrade, if that alone fails. Other claims are there for it."""
    timeline = point.arranged.timeline
    kept = [each for each in timeline if isinstance(each, UpgradeAfter) or not each.changes_versions]
    plain = [each.as_a_restart() if isinstance(each, UpgradeAfter) else each for each in kept]
    if plain != kept:
        trouble = "a stop in the middle of an input"
    elif InTurn(agent) in timeline and max(setup.contract.agents[agent].instances) == 1:
        trouble = "two instances"
    else:
        return ""
    for previous in ([], list(setup.contract.agents)):
        arranged = replace(point.arranged, previous=previous, timeline=[Migrate(), *plain])
        try:
            with suppress(PointMissed, NothingChanged):
                try_point(setup, replace(point, arranged=arranged), ClaimResult(agent, "upgrades"))
        except FleetFailure:
            return trouble
    return ""


def try_task(setup: Setup, task: Task, result: ClaimResult, on_trial: OnTrial) -> None:
    finder = UpgradePoints(setup, result.agent)
    try:
        try_points(
            setup, finder.of_switch(task) if isinstance(task, Switch) else finder.of_migration(), result, on_trial
        )
    except FleetFailure:
        _failures[setup, task] = result.point
        raise
    _failures[setup, task] = None
    result.notes += sorted(finder.left_out)


def failing_point(setup: Setup, task: Task) -> Point | None:
    """An agent that does not claim `upgrades` is taken at its word."""
    agent = task.agent if isinstance(task, Switch) else next(iter(setup.contract.agents))
    if isinstance(task, Switch) and agent not in claiming(setup):
        return None
    if (setup, task) not in _failures:
        try:
            try_task(setup, task, ClaimResult(agent, "upgrades"), lambda *_: None)
        except FailsUndisturbed:
            raise
        except FleetFailure:
            pass
    return _failures[setup, task]


def claiming(setup: Setup) -> list[str]:
    """Where none does, the claim stands in a scenario written by hand."""
    contract = setup.contract
    names = [name for name in contract.agents if "upgrades" in contract.claims_of(name)] or contract.agents
    return [name for name in names if contract.program(name, setup.backend) != "stand_in"]
