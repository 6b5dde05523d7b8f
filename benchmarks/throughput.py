"""Cases a minute on real brokers with `--jobs auto`, beside the first release and beside plain Compose.

The release runs an eighth of the matrix with `--jobs 4`.
Compose repeats the healthy case, which is the frontier's shortest.
Memory is how far the whole machine's use of it rose, so containers count too.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from backends import PlainCompose, timed
from earlier import FIRST_RELEASE, ROOT, check_out

from simmatrix_bdd.report.results import Folder, Result

ROWS = ["--tags=@matrix", "--backend=process"]


@dataclass
class Run:
    results: list[Result]
    seconds: float
    gigabytes: float

    @property
    def a_minute(self) -> float:
        return 60 * len(self.results) / self.seconds

    def __str__(self) -> str:
        red = sum(result["outcome"] in ("failed", "error") for result in self.results)
        starved = sum("starved" in result for result in self.results)
        pace = f"{len(self.results)} cases in {self.seconds:.0f} s, {self.a_minute:.1f} a minute"
        return f"{pace}; {self.gigabytes:.2f} GB; {red} red, {starved} run again after starvation"


def simmatrix_run(project: Path, out: Path, *arguments: str) -> Run:
    command = [sys.executable, "-m", "simmatrix_bdd", "run", f"--out={out}", *arguments]
    before = least = psutil.virtual_memory().available
    began = time.monotonic()
    own_package = {"PYTHONPATH": str(project)} if (project / "simmatrix_bdd").is_dir() else {}  # for the workers too
    with subprocess.Popen(command, cwd=project, env=os.environ | own_package, stdout=sys.stderr) as process:
        while process.poll() is None:
            least = min(least, psutil.virtual_memory().available)
            time.sleep(0.2)
    ran = [each for each in Folder(out).results() if each["kind"] == "scenario" and each["outcome"] != "skipped"]
    return Run(ran, time.monotonic() - began, (before - least) / 1e9)


def compare_rows(folder: Path) -> None:
    release = check_out(FIRST_RELEASE, folder / "release")
    before = simmatrix_run(release, folder / "before", *ROWS, "--jobs=4", "--shard=1/8")
    print(f"{FIRST_RELEASE}, --jobs 4: {before}")
    for name, shard in (("the same eighth", "1/8"), ("all rows", "1/1")):
        now = simmatrix_run(ROOT, folder / "now", *ROWS, "--jobs=auto", f"--shard={shard}")
        print(f"{name}, --jobs auto: {now}")
        print(f"{now.a_minute / before.a_minute:.1f} times the rows a minute (aim: 4, in under 2 GB)", flush=True)


def compare_containers(folder: Path) -> None:
    plain = PlainCompose(folder)
    try:
        a_minute = 60 / statistics.median(timed(plain.cycle) for _ in range(5))
    finally:
        subprocess.run(["docker", "image", "rm", "simmatrix-benchmark"], capture_output=True)
    now = simmatrix_run(ROOT, folder / "docker", "--tags=@docker", "--jobs=auto")
    print(f"plain Compose: {a_minute:.1f} a minute\ndocker, --jobs auto: {now}")
    print(f"{now.a_minute / a_minute:.1f} times the cases a minute (aim: 3, in under 2 GB)", flush=True)


def main() -> None:
    comparisons = {"process": compare_rows, "docker": compare_containers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=comparisons)
    only = parser.parse_args().only
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", flush=True)
    with TemporaryDirectory() as name:
        for backend in [only] if only else comparisons:
            comparisons[backend](Path(name))


if __name__ == "__main__":
    main()
