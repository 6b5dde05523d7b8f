"""One small fleet under simmatrix and under simloom: runs a second, and the seconds until a crash defect is found.

simloom needs Python 3.12 or later, and `pip install simloom`. A run starts the fleet, sends a signal, crashes the desk,
starts it again and checks the tables. simmatrix derives the moments and the check. For simloom, a test has them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

from scoring import generate

from simmatrix_bdd import load_contract
from simmatrix_bdd.explore.attempt import ClaimResult, try_point
from simmatrix_bdd.explore.points import Points
from simmatrix_bdd.explore.references import Setup

RUNS, SEEDS = 500, 9


def command(folder: Path, *arguments: str, code: int) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != code or not done.stdout:
        sys.exit(f"{' '.join(arguments)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began, done.stdout


def our_pace(folder: Path) -> float:
    setup = Setup(load_contract(folder / "simmatrix.yaml"), "in-process", seed=0)
    points = list(Points(setup, "desk").of("crashes"))
    began = time.perf_counter()
    for number in range(RUNS):
        try_point(setup, points[number % len(points)], ClaimResult("desk", "crashes"))
    return RUNS / (time.perf_counter() - began)


def their_pace(folder: Path) -> float:
    runs, seconds = command(folder, "under_simloom.py", "0", str(RUNS), code=0)[1].split()
    return int(runs) / float(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(Path(__file__).parent / "parcels", Path(name, "parcels"))
        generate(folder)
        os.environ["RETELL"] = "yes"
        paces = [(our_pace(folder), their_pace(folder)) for _ in range(3)]
        os.environ["RETELL"] = "no"
        ours, theirs = [], []
        for seed in range(SEEDS):
            seconds, said = command(folder, "-m", "behave", "--tags=@survives-crashes", f"-Dseed={seed}", code=1)
            assert "desk does not survive a crash between its commit and its publish" in said, said
            ours.append(seconds)
            theirs.append(command(folder, "under_simloom.py", str(1000 * seed), "1000", code=1))
    our_runs, their_runs = (median(column) for column in zip(*paces, strict=True))
    our_seconds, their_seconds = median(ours), median(seconds for seconds, _ in theirs)
    tries = sorted(int(said.split()[0]) for _, said in theirs)
    print(f"| | simmatrix | simloom {version('simloom')} | Ratio |\n|---|---|---|---|")
    print(f"| Runs a second | {our_runs:.0f} | {their_runs:.0f} | {our_runs / their_runs:.2f} |")
    print(f"| Seconds to the defect | {our_seconds:.2f} | {their_seconds:.2f} | {our_seconds / their_seconds:.2f} |")
    print(f"simloom took {median(tries)} runs to it, from {tries[0]} to {tries[-1]}")


if __name__ == "__main__":
    main()
