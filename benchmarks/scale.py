"""Speed and memory of planning, generating, running, reporting and exploring, side by side.

python benchmarks/scale.py [--quick]
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

FLEET = Path(__file__).parent / "scale_fleet"
ORDERS = Path(__file__).parent.parent / "examples/orders"
CORE = ("heat", "overheat", "incidents")


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float
    """The peak of the largest process: the command, or one of its workers."""
    said: str


def measure(folder: Path, *command: str, code: int = 0) -> Cost:
    began = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", *command], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != code:
        sys.exit(f"{' '.join(command)} exited {process.returncode}:\n{said}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, megabytes, said)


def simmatrix(folder: Path, *arguments: str, code: int = 0) -> Cost:
    return measure(folder, "simmatrix_bdd", *arguments, code=code)


def fleet_of(size: int, top: Path) -> Path:
    """One gauge with one or two instances, the correlator, and checks up to that many agents."""
    folder = shutil.copytree(FLEET, top / f"agents-{size}")
    contract = YAML(typ="safe").load(folder / "simmatrix.yaml")
    agents = contract["agents"] = {name: contract["agents"][name] for name in CORE}
    agents["heat"]["instances"] = [1, 2]
    agents |= {f"check{number}": agents["overheat"] for number in range(size - len(CORE))}
    (folder / "simmatrix.yaml").write_text(json.dumps(contract))
    return folder


def figure(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s ({cost.cpu:.2f} s of CPU), {cost.megabytes:.0f} MB"


def commands(top: Path) -> Iterator[tuple[str, str]]:
    yield "`plan`, 50 agents", figure(simmatrix(fleet_of(50, top), "plan"))
    yield "`generate`, 30 agents", figure(simmatrix(fleet_of(30, top), "generate"))
    for size in (6, 12):
        folder = fleet_of(size, top)
        simmatrix(folder, "generate")
        rows = json.loads(simmatrix(folder, "plan", "--json").said)["rows"]["matrix"]
        yield f"`behave --tags=@ci`, {size} agents, {rows:,} rows", figure(measure(folder, "behave", "--tags=@ci"))


def runs(folder: Path, few: int, many: int) -> Iterator[tuple[str, str]]:
    """Every Nth row of the nine agents' matrix, so that each size has the same mix of rows."""
    paces, peaks = [], []
    for every, jobs in ((few, 1), (few, 2), (many, 2)):
        cost = simmatrix(folder, "run", "--full", "--tags=@matrix", f"--shard=1/{every}", f"--jobs={jobs}")
        with (folder / "simmatrix-results/results.jsonl").open() as lines:
            rows = sum(json.loads(line)["outcome"] == "passed" for line in lines)
        paces.append(cost.seconds / rows)
        peaks.append(cost.megabytes)
        yield f"`run --jobs {jobs}`, {rows:,} rows", f"{figure(cost)}; {paces[-1] * 1000:.1f} ms a row"
    yield "`--jobs 2` against `--jobs 1`", f"{paces[0] / paces[1]:.2f} times as fast"
    change = f"time for a row {paces[2] / paces[1] - 1:+.0%}, peak memory {peaks[2] / peaks[1] - 1:+.0%}"
    yield "The longer run against the shorter", change


def explorations(top: Path, seconds: int) -> Iterator[tuple[str, str]]:
    """Of a correct fleet with JetStream, FastAPI and a stub."""
    folder = shutil.copytree(ORDERS, top / "orders")
    peaks = []
    for length in (seconds, 10 * seconds):
        cost = simmatrix(folder, "explore", f"--for={length}s", "--jobs=1", "--seed=1", "--backend=in-process")
        scenarios = json.loads((folder / "simmatrix-results/explore/run.json").read_text())["explored"]["scenarios"]
        peaks.append(cost.megabytes)
        yield f"`explore --for {length}s`, {scenarios:,} scenarios", figure(cost)
    yield "The longer exploration against the shorter", f"peak memory {peaks[1] / peaks[0] - 1:+.0%}"


def report(folder: Path, rows: int) -> Iterator[tuple[str, str]]:
    """Results of a real run with a planted defect, repeated up to that many. `merge` writes every report of them."""
    source = folder / "plant.py"
    source.write_text(source.read_text().replace('"plant.finding.wear")', '"plant.lost")'))
    simmatrix(folder, "run", "--full", "--tags=@matrix", "--shard=1/400", "--jobs=2", "--out=red", code=1)
    file = folder / "red/results.jsonl"
    results = [json.loads(line) for line in file.read_text().splitlines()]
    with file.open("w") as lines:
        for position in range(rows):
            result = results[position % len(results)]
            print(json.dumps(result | {"position": position}, separators=(",", ":")), file=lines)
            result.pop("evidence", None)  # as a run keeps it for its first failures only
    (folder / "red/repeats.jsonl").unlink()
    cost = simmatrix(folder, "merge", "red", "--out=merged", code=1)
    size = (folder / "merged/report.html").stat().st_size
    yield f"Causes and reports of {rows:,} results", f"{figure(cost)}; report.html has {size / 1e6:.2f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows and of the time")
    scale = 10 if parser.parse_args().quick else 1
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n")
    print("| What | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        nine = shutil.copytree(FLEET, Path(name, "nine"))
        simmatrix(nine, "generate")
        parts = commands(Path(name)), runs(nine, 58 * scale, 6 * scale), report(nine, 100_000 // scale)
        for part in (*parts, explorations(Path(name), 60 // scale)):
            for what, measured in part:
                print(f"| {what} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
