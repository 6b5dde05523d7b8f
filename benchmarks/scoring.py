"""Running a fleet's generated scenarios with behave, and telling a catch from any other red."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simmatrix_bdd import load_contract
from simmatrix_bdd.features.files import pending_changes


class Ran(NamedTuple):
    name: str
    identity: tuple[str, ...]
    """Its file and its steps, which stay the same where lines move."""
    place: str
    status: str


def generate(folder: Path) -> None:
    pending_changes(load_contract(folder / "simmatrix.yaml")).apply()


def behave(folder: Path, arguments: Sequence[str]) -> list[Ran]:
    report = folder / "report.json"
    command = [sys.executable, "-m", "behave", "--no-skipped", "--format=json", f"--outfile={report}", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    try:
        return list(_scenarios(json.loads(report.read_text())))
    except (OSError, ValueError):
        sys.exit(f"behave failed for another reason than the fleet:\n{done.stdout[-2000:]}{done.stderr}")


def _scenarios(features: list[dict[str, Any]]) -> Iterator[Ran]:
    for feature in features:
        latest: tuple[str, ...] = ()
        for scenario in feature.get("elements", ()):
            place, name = scenario["location"], re.sub(r" -- @\S+.*?(?= \[validator|$)", "", scenario["name"])
            if "[validator " not in name:  # a validator's result follows the scenario that it rode along in
                latest = (place.partition(":")[0], *(step["name"] for step in scenario["steps"]))
            yield Ran(name, latest, place, scenario["status"])


def passed_by_the_correct(folder: Path, arguments: Sequence[str]) -> set[tuple[str, ...]]:
    """Ends the benchmark at a false alarm."""
    ran = behave(folder, arguments)
    if red := [each for each in ran if each.status not in ("passed", "skipped")]:
        sys.exit(f"a false alarm: with no defect, {red[0].place} ({red[0].name}) ends as {red[0].status}")
    return {each.identity for each in ran if each.status == "passed"}


def first_catch(folder: Path, arguments: Sequence[str], sound: set[tuple[str, ...]]) -> Ran | None:
    """A scenario that failed, and that the correct fleet passes. One that ended in an error is no catch."""
    for stop in (["--stop"], []):
        ran = behave(folder, [*stop, *arguments])
        if catches := [each for each in ran if each.status == "failed" and each.identity in sound]:
            return catches[0]
        if all(each.status in ("passed", "skipped") for each in ran):
            break
    return None
