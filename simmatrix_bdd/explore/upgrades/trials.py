"""Tries the points of `upgrades`, and remembers for the advice which switches are safe."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace

from ...errors import FleetFailure, PointMissed
from ...faults.troubles.upgrade import InTurn, Migrate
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
        except FleetFailure:
            if not _fails_with_one_version(setup, point, result.agent):
                raise
            result.point = result.failure = None
            result.notes.append(f"two instances of {result.agent} fail at one version too, so two were not mixed")


def _fails_with_one_version(setup: Setup, point: Point, agent: str) -> bool:
    """Of an agent that does not claim to run twice."""
    if InTurn(agent) not in point.arranged.timeline or max(setup.contract.agents[agent].instances) > 1:
        return False
    arranged = copy(point.arranged)
    arranged.previous = []
    arranged.timeline = [Migrate(), *(event for event in arranged.timeline if not event.changes_versions)]
    try:
        with suppress(PointMissed, NothingChanged):
            try_point(setup, replace(point, arranged=arranged), ClaimResult(agent, "upgrades"))
    except FleetFailure:
        return True
    return False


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
