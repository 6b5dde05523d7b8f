"""How many scenarios and seconds `simmatrix explore` takes to find each defect of ferry_defects.py.

    python benchmarks/explore.py [--seeds 10] [--ways explore,random,no-coverage] [--most 1500] [--jobs 2] [WORD...]

Each search runs on one core, until its first failure or `--most` scenarios. Its seconds are CPU time, without the
start of the process and without shrinking. `random` draws from the same scenarios with every choice equally likely.
`no-coverage` is the search without the knowledge of which code has run.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from ferry_defects import DEFECTS, Defect, plant

from simmatrix_bdd import load_contract
from simmatrix_bdd.backends.simulator.processes.coverage import COVERAGE
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.explore.drawn.drawing import Picker
from simmatrix_bdd.explore.drawn.judging import Run, run_draw
from simmatrix_bdd.explore.drawn.search import Search
from simmatrix_bdd.explore.drawn.values import check_schemas
from simmatrix_bdd.explore.references import Setup
from simmatrix_bdd.fleet.observe import observations_of
from simmatrix_bdd.gc_tuning import freeze_imports

T = TypeVar("T")


class Uniform(Picker):
    def prefers(self, probability: float) -> bool:
        return False

    def least_tried(self, options: Sequence[T], key: Callable[[T], Hashable], *, likeliest_first: bool = False) -> T:
        return self.random.choice(options)

    def some_of(self, options: Sequence[T]) -> list[T]:
        return list(options)


class Blind(Search):
    def _is_new(self, run: Run, has_new_code: bool) -> bool:
        return super()._is_new(run, False)


WAYS = {"explore": (Search, Picker), "no-coverage": (Blind, Picker), "random": (Search, Uniform)}


class Hunt(NamedTuple):
    is_found: bool
    scenarios: int
    seconds: float


def hunt(contract_file: Path, way: str, seed: int, most: int) -> Hunt:
    setup = Setup(load_contract(contract_file), "in-process", 0)
    observations_of(setup.contract, setup.backend, for_a_journey=True)
    COVERAGE.reached.clear()
    (search, picker), began = WAYS[way], time.process_time()
    try:
        for number, tried in enumerate(islice(search(setup, picker(f"{seed} 0")), most), 1):
            if tried.run.failures and run_draw(setup, tried.draw, is_hasty=False).failures:
                return Hunt(True, number, time.process_time() - began)
        return Hunt(False, most, time.process_time() - began)
    finally:
        close_backends()


def hunts(options: argparse.Namespace, defect: Defect) -> dict[str, list[Hunt]]:
    COVERAGE.start()
    freeze_imports()
    with tempfile.TemporaryDirectory() as folder:
        file = plant(defect, Path(folder)) / "simmatrix.yaml"
        seeds = range(1, options.seeds + 1)
        return {way: [hunt(file, way, seed, options.most) for seed in seeds] for way in options.ways.split(",")}


def cell(found: list[Hunt]) -> str:
    """Medians. A search that found nothing counts with all that it ran."""
    scenarios, seconds = (statistics.median(each[index] for each in found) for index in (1, 2))
    count, longest = sum(each.is_found for each in found), max(each.seconds for each in found)
    return f"{count}/{len(found)} | {scenarios:.0f} | {seconds:.1f} | {longest:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*", help="only the defects with one of these in their name or kind")
    parser.add_argument("--ways", default="explore,random")
    for name, default in (("seeds", 10), ("most", 1500), ("jobs", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # as in a worker
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"PYTHONHASHSEED": "0"})
    defects = [each for each in DEFECTS if any(word in f"{each.name} {each.kind}" for word in options.words or [""])]
    check_schemas(load_contract(Path(__file__).with_name("ferry") / "simmatrix.yaml"))  # its caches serve all
    totals: dict[str, list[Hunt]] = {way: [] for way in options.ways.split(",")}
    print("| Defect | Kind |", *(f"{way}: found | scenarios | seconds | longest |" for way in totals))
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        for defect, found in zip(defects, pool.map(partial(hunts, options), defects), strict=True):
            print(f"| {defect.name} | {defect.kind} |", *(f"{cell(found[way])} |" for way in totals), flush=True)
            totals = {way: [*totals[way], *found[way]] for way in totals}
    print("| All | |", *(f"{cell(found)} |" for found in totals.values()))
    for way, found in totals.items():
        mean = statistics.geometric_mean(each.scenarios for each in found)
        print(f"{way}: {sum(each.scenarios for each in found):,} scenarios in all, {mean:.0f} as the geometric mean")


if __name__ == "__main__":
    main()
