"""The CPU time of `plan` and `generate` at 30 agents, beside that of an earlier commit.

python benchmarks/planning.py [--against COMMIT] [--rounds N]
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from earlier import check_out
from scale import fleet_of, simmatrix

AGENTS = 30


def earlier(commit: str, top: Path) -> Path:
    return check_out(commit, fleet_of(AGENTS, top / "earlier"), "simmatrix_bdd")


def with_branches(top: Path) -> Path:
    """The same fleet, in which each check publishes as many messages as an expression says."""
    folder = fleet_of(AGENTS, top / "branches")
    contract = json.loads((folder / "simmatrix.yaml").read_text())
    for name, agent in contract["agents"].items():
        if name.startswith("check"):
            agent["produces"] = {"subject": agent["produces"], "times": "{{ signal | length }}"}
    (folder / "simmatrix.yaml").write_text(json.dumps(contract))
    return folder


def cpu_time(folder: Path, command: str) -> float:
    shutil.rmtree(folder / "features", ignore_errors=True)
    return simmatrix(folder, command).cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="86e5b7b")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        folders = {options.against: earlier(options.against, top), "now": fleet_of(AGENTS, top)}
        folders["now, with branches"] = with_branches(top)
        for command in ("plan", "generate"):
            rounds = [{key: cpu_time(each, command) for key, each in folders.items()} for _ in range(options.rounds)]
            best = {key: min(times[key] for times in rounds) for key in folders}
            for key, seconds in best.items():
                print(f"{command:9} {key:20} {seconds:5.2f} s  {seconds / best[options.against]:.2f} times")


if __name__ == "__main__":
    main()
