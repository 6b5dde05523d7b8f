"""How many schedules it takes to find each race of the catalogue, beside uniformly random scheduling.

Random scheduling takes one of the same points, and departs from the plain order at each of the agent's choices with
a chance of one half. A race that a plain order shows takes no schedule, and is left out of the ratio.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from value_defects import DEFECTS, Defect, copy_fleet

from simmatrix_bdd import FleetFailure, load_contract
from simmatrix_bdd.errors import PointMissed
from simmatrix_bdd.explore.attempt import ClaimResult, try_point
from simmatrix_bdd.explore.claims import try_claim
from simmatrix_bdd.explore.points import Points
from simmatrix_bdd.explore.references import Setup
from simmatrix_bdd.scenario.case import agent_of

DRAWS, BUDGET = 10, 200


def explored(setup: Setup) -> tuple[ClaimResult, float] | None:
    """Of the agent furthest down the flow that fails, and the seconds that its row took."""
    for agent in reversed(setup.contract.agents):
        result, began = ClaimResult(agent, "concurrency"), time.perf_counter()
        try:
            try_claim(setup, result)
        except FleetFailure:
            return result, time.perf_counter() - began
    return None


def at_random(setup: Setup, agent: str) -> Iterator[int]:
    result = ClaimResult(agent, "concurrency")
    points = [point for point in Points(setup, agent).of("concurrency") if point.has_schedules]
    choices = [
        [c.preemption for c in try_point(setup, p, result) if agent_of(c.step.instance) == agent] for p in points
    ]
    for draw in range(DRAWS):
        chance, tried = random.Random(draw), 0
        with suppress(FleetFailure):
            while tried < BUDGET:
                tried, index = tried + 1, chance.randrange(len(points))
                with suppress(PointMissed):
                    try_point(
                        setup, points[index].preempted_by([c for c in choices[index] if chance.random() < 0.5]), result
                    )
        yield tried


def race(defect: Defect) -> tuple[int, float] | None:
    with tempfile.TemporaryDirectory() as name:
        contract = load_contract(copy_fleet(defect.fleet, Path(name), defect.edits) / "simmatrix.yaml")
        setup = Setup(contract, "in-process", 0)
        if not (found := explored(setup)):
            print(f"| {defect.fleet} {defect.name} | not by this claim | | |", flush=True)
            return None
        result, seconds = found
        mean = statistics.mean(at_random(setup, result.agent)) if result.schedules else 0
    print(f"| {defect.fleet} {defect.name} | {result.schedules} | {mean or ''} | {seconds:.1f} |", flush=True)
    return result.schedules, mean


def main() -> None:
    print("| Race | Schedules | At random | Seconds |\n|---|---|---|---|")
    counts = [found for defect in DEFECTS if defect.kind == "concurrency" and (found := race(defect))]
    ours, theirs = map(sum, zip(*counts, strict=True))
    print(f"\nExploring takes {ours / theirs:.2f} times the schedules of random scheduling (target: 0.33)")


if __name__ == "__main__":
    main()
