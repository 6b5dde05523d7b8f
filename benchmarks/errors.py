"""The cost of `errors` on the orders example, against that of `crashes`. The best round of each counts.

It runs in-process, unless BACKEND names another. Exits 1 above the target.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from scoring import generate, passed_by_the_correct
from value_defects import copy_fleet

ROUNDS = int(os.environ.get("ROUNDS", "3"))
BACKEND = os.environ.get("BACKEND", "in-process")
TARGET = 3


def seconds_for(folder: Path, claim: str) -> float:
    began = time.perf_counter()
    passed_by_the_correct(folder, [f"--tags=@survives-{claim}", "features/survives.feature", f"-Dbackend={BACKEND}"])
    return time.perf_counter() - began


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = copy_fleet("orders", Path(name))
        generate(folder)
        rounds = [(seconds_for(folder, "crashes"), seconds_for(folder, "errors")) for _ in range(ROUNDS)]
    crashes, errors = map(min, zip(*rounds, strict=True))
    print(f"{BACKEND}: crashes {crashes:.1f} s, errors {errors:.1f} s, {errors / crashes:.2f} times (target: {TARGET})")
    return int(errors > TARGET * crashes)


if __name__ == "__main__":
    sys.exit(main())
