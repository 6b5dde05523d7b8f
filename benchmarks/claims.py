"""The six claims of the rentals and orders examples in one in-process behave run, beside the last release.

Both run that release's examples. Exits 1 if a verdict differs.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from earlier import RELEASE, check_out, in_turns, ratio
from metered import behave, meter

CLAIMS = ["--tags=@survives", "--exclude=matrix/|backends/", "-Dbackend=in-process"]


def project(example: Path, folder: Path, commit: str = "") -> Path:
    shutil.copytree(example, folder, ignore=shutil.ignore_patterns("features"))
    if commit:
        check_out(commit, folder, "simmatrix_bdd")
    subprocess.run([sys.executable, "-m", "simmatrix_bdd", "generate"], cwd=folder, capture_output=True, check=True)
    return meter(folder)


def compare(example: Path, top: Path) -> bool:
    variants = {RELEASE: project(example, top / "before", RELEASE), "now": project(example, top / "now")}
    runs = in_turns(variants, lambda folder: behave(folder, *CLAIMS))
    print(example.name)
    for name, each in runs.items():
        seconds = median(run.seconds for run in each)
        print(f"  {name:8} {seconds:5.1f} s for {len(each[0].verdicts)} rows, which ran {each[0].fleets} fleets")
    before, now = runs.values()
    print(f"  {ratio([run.seconds for run in before], [run.seconds for run in now])} times as fast (target: 3)")
    paces = ([run.fleets / run.seconds for run in each] for each in (now, before))
    print(f"  {ratio(*paces)} times as many fleets a second")
    print(f"  the slowest row takes {median(run.slowest / run.seconds for run in now):.0%} of the time")
    print(f"  {behave(variants['now'], *CLAIMS, '-Dsample').shares()}")
    is_the_same = sorted(before[0].verdicts) == sorted(now[0].verdicts)
    print("  the verdicts are the same" if is_the_same else "  THE VERDICTS DIFFER", flush=True)
    return is_the_same


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        examples = check_out(RELEASE, Path(name), "examples") / "examples"
        are_the_same = [compare(examples / fleet, Path(name, fleet)) for fleet in ("rentals", "orders")]
    return int(not all(are_the_same))


if __name__ == "__main__":
    sys.exit(main())
