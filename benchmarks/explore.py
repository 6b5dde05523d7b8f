"""How many scenarios and seconds `simmatrix explore` takes to find each defect of ferry_defects.py.

    python benchmarks/explore.py [--seeds 10] [--ways explore,random] [--most 300] [--jobs 2] [WORD...]

One search for each defect and seed would take ten times as long, so all the defects are planted at once. A scenario
that fails is run on each defect alone. The one that fails it counts as found and is taken out, and the scenario is run
again on the rest. The seconds are the CPU time of one core, without those further runs, the start and shrinking.

`random` draws from the same scenarios with every choice equally likely. Its values are those of Hypothesis
alone, and it builds on no earlier draw.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import combinations, islice, product
from pathlib import Path
from typing import NamedTuple, TypeVar

from ferry_defects import DEFECTS, Defect, plant

from simmatrix_bdd import load_contract
from simmatrix_bdd.deployment.backend_pool import _open, close_backends
from simmatrix_bdd.explore.drawn.draw import Draw
from simmatrix_bdd.explore.drawn.judging import Run, run_draw
from simmatrix_bdd.explore.drawn.picker import Picker
from simmatrix_bdd.explore.drawn.search import Search
from simmatrix_bdd.explore.references import Setup, forget_references
from simmatrix_bdd.fleet.observe import observations_of
from simmatrix_bdd.gc_tuning import freeze_imports

T = TypeVar("T")
_symptoms: defaultdict[Defect, set[str]] = defaultdict(set)
_TWO_MINUTES = 120


class Uniform(Picker):
    def prefers(self, probability: float) -> bool:
        return False

    def least_tried(self, options: Sequence[T], key: Callable[[T], Hashable], *, likeliest_first: bool = False) -> T:
        return self.random.choice(options)

    def some_of(self, options: Sequence[T]) -> list[T]:
        return [option for option in options if self.maybe(0.5)] or [self.random.choice(options)]


class Effort(NamedTuple):
    is_found: bool
    scenarios: int
    seconds: float


def planted(defects: list[Defect], folder: Path) -> Setup:
    setup = Setup(load_contract(plant(defects, folder) / "simmatrix.yaml"), "in-process", 0)
    observations_of(setup.contract, setup.backend, for_a_journey=True)
    return setup


@cache
def with_only(defect: Defect, root: Path) -> Setup:
    return planted([defect], Path(tempfile.mkdtemp(dir=root)))


class Hunt(Search):
    def __init__(self, defects: list[Defect], root: Path, way: str, seed: int) -> None:
        self.left, self.found = list(defects), dict[str, Effort]()
        self.scenarios, self.seconds = 0, 0.0
        self._root, self._folder = root, Path(tempfile.mkdtemp(dir=root))
        super().__init__(planted(defects, self._folder), (Uniform if way == "random" else Picker)(f"{seed} 0"))

    def run(self, draw: Draw) -> Run:
        self.scenarios += 1
        while True:
            began, run = time.process_time(), run_draw(self._setup, draw)
            seconds = self.seconds + time.process_time() - began
            if not run.failures or not (culprit := self._culprit(draw, run.symptoms)):
                break
            self.found[culprit.name] = Effort(True, self.scenarios, seconds)
            self._take_out(culprit)
        self.seconds = seconds
        return run

    def _culprit(self, draw: Draw, symptoms: frozenset[str]) -> Defect | None:
        def unlikeliness(defect: Defect) -> tuple[bool, bool]:
            return not symptoms & _symptoms[defect], (defect.kind == "double fault") == draw.is_undisturbed

        for defect in sorted(self.left, key=unlikeliness):
            if shown := run_draw(with_only(defect, self._root), draw, is_hasty=False).symptoms:
                _symptoms[defect] |= shown
                return defect
        return None

    def _take_out(self, defect: Defect) -> None:
        self.left.remove(defect)
        plant(self.left, self._folder)
        _open.pop((self._setup.contract, "in-process")).close()  # it holds the compiled code
        forget_references()


def efforts(defects: list[Defect], root: Path, most: int, task: tuple[int, str]) -> list[Effort]:
    freeze_imports()
    seed, way = task
    hunt = Hunt(defects, root, way, seed)
    for _ in islice(hunt, most):
        if not hunt.left:
            break
    close_backends()
    missed = Effort(False, hunt.scenarios, hunt.seconds)
    found = [hunt.found.get(defect.name, missed) for defect in defects]
    counts = (f"{each.scenarios}/{each.seconds:.0f}s" if each.is_found else "-" for each in found)
    print(f"{way}, seed {seed}, {hunt.seconds:.0f}s:", *counts, file=sys.stderr)
    return found


def cells(found: Sequence[Effort]) -> str:
    """Medians. A search that found nothing counts with all that it ran."""
    scenarios, seconds = (statistics.median(each[index] for each in found) for index in (1, 2))
    count = sum(each.is_found for each in found)
    more = "" if count > len(found) / 2 else "+"
    return f"{count} | {scenarios:.0f}{more} | {seconds:.0f}{more} |"


def as_two_workers(hunts: list[list[Effort]]) -> str:
    """Workers share nothing, so any two seeds stand for an exploration on two cores."""
    seconds = [[each.seconds if each.is_found else math.inf for each in hunt] for hunt in hunts]
    firsts = [min(both) for one, other in combinations(seconds, 2) for both in zip(one, other, strict=True)]
    if not firsts:
        return ""
    share = statistics.mean(each <= _TWO_MINUTES for each in firsts)
    return f"Two workers find {share:.0%} within two minutes, and the median in {statistics.median(firsts):.0f} s."


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*", help="only the defects with one of these in their name or kind")
    parser.add_argument("--ways", default="explore,random")
    for name, default in (("seeds", 10), ("most", 300), ("jobs", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # as in a worker
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"PYTHONHASHSEED": "0"})
    defects = [each for each in DEFECTS if any(word in f"{each.name} {each.kind}" for word in options.words or [""])]
    ways = options.ways.split(",")
    with tempfile.TemporaryDirectory() as root, ProcessPoolExecutor(options.jobs) as pool:
        tasks = product(range(1, options.seeds + 1), ways)
        hunts = list(pool.map(partial(efforts, defects, Path(root), options.most), tasks))
    by_way = {way: hunts[index :: len(ways)] for index, way in enumerate(ways)}
    print("| Defect | Kind |", *(f"{way}: found | scenarios | seconds |" for way in ways))
    for index, defect in enumerate(defects):
        print(f"| {defect.name} | {defect.kind} |", *(cells([hunt[index] for hunt in by_way[way]]) for way in ways))
    totals = {way: [effort for hunt in by_way[way] for effort in hunt] for way in ways}
    print("| All | |", *map(cells, totals.values()))
    for way, found in totals.items():
        mean = statistics.geometric_mean(each.scenarios for each in found)
        print(f"{way}: the geometric mean is {mean:.0f} scenarios. {as_two_workers(by_way[way])}")


if __name__ == "__main__":
    main()
