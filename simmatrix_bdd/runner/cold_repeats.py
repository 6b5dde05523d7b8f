"""A warm start can break a correct agent, so a failure that had one is run again without."""

from collections.abc import Iterator
from contextlib import closing

from ..report.results import RESULTS, Folder, Result, amend, as_line, went_wrong
from .plan import Plan
from .settings import Jobs
from .workers.pool import WorkerPool
from .workers.warm_folder import WarmFolder

_ENOUGH_RED = 6
"""Once so many have failed cold too, the fleet has a defect of its own."""
_REMARK = (
    "It passes when its agents start cold, so a warm start may be at fault, and there is no verdict. "
    "Give those agents `warm: false`, or run with SIMMATRIX_WARM=no."
)


def rule_out_warm_starts(plan: Plan, folder: Folder, jobs: Jobs, warm: WarmFolder) -> None:
    """Turns the failures that pass only cold into errors."""
    if not (suspects := sorted(set(_failed_warm(folder)))):
        return
    print("Running failures again without warm starts.", flush=True)
    passed_cold = set(_passing(WorkerPool(plan.but(is_cold=True), jobs, warm), suspects))
    # One that now passes warm as well is a race, which is the fleet's.
    with closing(WorkerPool(plan, jobs, warm).run(sorted(passed_cold))) as ended:
        passed_warm = {lines[0]["position"] for lines in ended if _has_passed(lines) and "warm" in lines[0]}
    if spared := passed_cold - passed_warm:
        folder.replace(RESULTS, (as_line(_sparing(result, spared)) for result in folder.results()))


def _failed_warm(folder: Folder) -> Iterator[int]:
    was_warm = False
    for result in folder.results():
        if result["kind"] == "scenario":  # its validators' lines follow
            was_warm = "warm" in result
        if was_warm and result["outcome"] == "failed":
            yield result["position"]


def _passing(pool: WorkerPool, positions: list[int]) -> Iterator[int]:
    red = 0
    with closing(pool.run(positions)) as ended:
        for lines in ended:
            if _has_passed(lines):
                yield lines[0]["position"]
            elif (red := red + 1) == _ENOUGH_RED:
                return


def _has_passed(lines: list[Result]) -> bool:
    return bool(lines) and lines[0]["outcome"] == "passed" and not any(map(went_wrong, lines))


def _sparing(result: Result, positions: set[int]) -> Result:
    if result["position"] in positions and result["outcome"] == "failed":
        amend(result, _REMARK, "error")
    return result
