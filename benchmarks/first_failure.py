"""Seconds until `@ci` names a planted defect with `--stop`, in-process, for every Nth of the second catalogue.

Defects of value are left out, since the first scenario shows them in any order. The argument is N, by default 3.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import scale
from scoring import generate
from value_defects import DEFECTS, Defect, copy_fleet

BEHAVE = ["behave", "--tags=@ci", "--stop", "--format=null", "-Dbackend=in-process"]
RUN = ["simmatrix_bdd", "run", "--tags=@ci", "--stop", "--backend=in-process"]
WAYS = ("behave, in the files' order", "run, with no run before", "run, after the edit", "run again")


def seconds_of(folder: Path, *command: str, code: int = 1) -> float:
    return scale.measure(folder, *command, code=code).seconds


def measure(defect: Defect) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        broken = copy_fleet(defect.fleet, Path(name, "broken"), defect.edits)
        generate(broken)
        found = [seconds_of(broken, *BEHAVE), seconds_of(broken, *RUN)]
        edited = copy_fleet(defect.fleet, Path(name, "edited"))
        generate(edited)
        seconds_of(edited, *RUN, "--tags=@healthy", code=0)
        for file, _, _ in defect.edits:
            (edited / file).write_text((broken / file).read_text())
        return [*found, seconds_of(edited, *RUN), seconds_of(edited, *RUN)]


def main(every: int) -> None:
    print("| Defect |", " | ".join(WAYS), "|\n|---" + "|---" * len(WAYS) + "|")
    rows = []
    for defect in [each for each in DEFECTS if each.kind != "value"][::every]:
        rows.append(measure(defect))
        print(f"| {defect.fleet}: {defect.name} |", " | ".join(f"{each:.1f}" for each in rows[-1]), "|", flush=True)
    for title, summary in ((f"median of {len(rows)}", median), ("in all", sum)):
        print(f"| **{title}** |", " | ".join(f"{summary(column):.1f}" for column in zip(*rows, strict=True)), "|")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
