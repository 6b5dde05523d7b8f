"""Correct fleets as processes with `--jobs auto`, beside a busy loop. Exits 1 at any red: each would be a false one."""

import argparse
import itertools
import subprocess
import sys
from pathlib import Path

from earlier import ROOT
from mutants import FRONTIER, example_fleet
from throughput import ROWS, simmatrix_run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("out", type=Path, help="A folder for the results of each run.")
    options = parser.parse_args()
    ran = []
    with (
        example_fleet("rentals") as rentals,
        example_fleet("orders") as orders,
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy,
    ):
        frontier = [f"--tags={FRONTIER}", "--backend=process"]
        runs = [(ROOT, ["--tags=@process"]), (rentals, frontier), (orders, frontier), *[(ROOT, ROWS)] * 4]
        try:
            for number, (project, arguments) in enumerate(itertools.cycle(runs)):
                out = options.out.resolve() / str(number)
                run = simmatrix_run(project, out, *arguments, "--jobs=auto", f"--seed={number}")
                print(f"{project.name} {' '.join(arguments)}: {run}", flush=True)
                ran += run.results
                if len(ran) >= options.cases or not run.results:
                    break
        finally:
            busy.kill()
    red = sum(result["outcome"] != "passed" for result in ran)
    print(f"{len(ran):,} cases, {red} red, {sum('starved' in result for result in ran)} run again after starvation")
    return int(red > 0 or len(ran) < options.cases)


if __name__ == "__main__":
    sys.exit(main())
