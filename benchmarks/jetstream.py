"""A backlog of 8,000 and of 80,000 messages, through the simulated JetStream and through a real one.

The time runs from the signal until the fleet has settled. Arguments choose the shapes.
"""

import os
import sys
import time
from pathlib import Path

from simmatrix_bdd import SimFleet, load_contract

CONTRACT = load_contract(Path(__file__).parent / "backlog/simmatrix.yaml")
SHAPES = ("fetched", "pushed", "queued")
FEW, MANY = 8_000, 80_000


def seconds_for(backend: str, shape: str, count: int) -> float:
    os.environ.update(SHAPE=shape, COUNT=str(count))
    with SimFleet(CONTRACT, backend=backend) as fleet:
        began = time.perf_counter()
        fleet.signal()
        seconds = time.perf_counter() - began
        if (taken := fleet.snapshot.tables["batches"].rows) != [(count,)]:
            sys.exit(f"{shape} on {backend}: the worker took {taken} of {count}\n{fleet.output('worker-1')}")
    return seconds


def main() -> None:
    print("| Shape | Messages | In-process | As a process | Ratio (target: 1 at most) |\n|---|---|---|---|---|")
    growth = {}
    for shape in sys.argv[1:] or SHAPES:
        simulated = {}
        for count in (FEW, MANY):
            simulated[count], real = (seconds_for(backend, shape, count) for backend in ("in-process", "process"))
            times = f"{simulated[count]:.1f} s | {real:.1f} s | {simulated[count] / real:.2f}"
            print(f"| {shape} | {count:,} | {times} |", flush=True)
        growth[shape] = simulated[MANY] / simulated[FEW]
    for shape, factor in growth.items():
        print(f"{shape}: ten times the messages take {factor:.1f} times as long in-process")


if __name__ == "__main__":
    main()
