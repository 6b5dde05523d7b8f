"""100 chaos runs of the reference fleet in-process, against 10 as processes."""

import time
from pathlib import Path

from simmatrix_bdd import SimFleet
from simmatrix_bdd.scenario.events import RECOVER, Chaos

CONTRACT = Path(__file__).parent.parent / "simmatrix.yaml"
INTENSITY = 3


def seconds_for(backend: str, runs: int) -> float:
    began = time.perf_counter()
    for seed in range(runs):
        with SimFleet(CONTRACT, backend=backend, seed=seed) as fleet:
            fleet.apply(Chaos(INTENSITY))
            fleet.apply(RECOVER)
    return time.perf_counter() - began


if __name__ == "__main__":
    virtual, real = seconds_for("in-process", 100), seconds_for("process", 10)
    print(f"100 in-process: {virtual:.1f}s; 10 as processes: {real:.1f}s; {virtual / real:.1%} of the time")
