"""The order of a run: what failed last time comes first, and then what is likeliest to fail for the time that it takes.

The order changes no verdict, and no position.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ..backends.releases.own_code import code_of
from ..report.results import MANIFEST, Folder, Result, Suspect, went_wrong
from .plan import Listed, Plan

_MOST_SUSPECTS = 50
_CLAIMS = ("duplicates", "crashes", "reordering", "outages", "restarts", "concurrency", "errors", "upgrades")
"""By how many planted defects each finds for the time that it takes."""


class LastRun:
    """What the run in a folder says of the next one. A folder that cannot be read says nothing."""

    def __init__(self, folder: Folder) -> None:
        self.suspects: list[Suspect] = []
        """What went wrong there, or went wrong before and did not get its turn."""
        self._began = float("inf")
        with suppress(Exception):  # however it is damaged, only the order is at stake
            manifest = folder.manifest()
            self._began = (folder.path / MANIFEST).stat().st_mtime - manifest.seconds
            self.suspects = _suspects(folder.results(), manifest.suspects)

    @property
    def points(self) -> str:
        """The records of its failed claims, as JSON."""
        return json.dumps([each.claim for each in self.suspects if "point" in each.claim])

    def has_been_edited(self, plan: Plan, agent: str) -> bool:
        """Since that run began, as far as the agent's Python files show."""
        contract = plan.contract
        if self._began == float("inf") or agent not in contract.agents:
            return False
        code = code_of(contract, agent, plan.settings.backend or contract.backend, contract.folder)
        return bool(code and any(file.stat().st_mtime > self._began for file in code.files))


def _suspects(results: Iterable[Result], older: list[Suspect]) -> list[Suspect]:
    waiting = dict.fromkeys(older)
    found: dict[Suspect, None] = {}
    for result in results:
        if waiting:
            waiting.pop(_as_suspect(result), None)
        if went_wrong(result) and len(found) < _MOST_SUSPECTS:
            found[_as_suspect(result)] = None
    return [*found, *waiting][:_MOST_SUSPECTS]


def _as_suspect(result: Result) -> Suspect:
    name, claim = result.get("scenario", result["name"]), result.get("values", {}).get("claim")
    return Suspect(result["feature"], name, result["case"], result.get("row"), dict(claim or {}))


def in_order(plan: Plan, last: LastRun) -> Iterator[int]:
    """All positions of the plan."""
    listed = {position: each for position, each in enumerate(plan.listed) if position in plan.positions}
    edited = {agent for agent in {each.agent for each in listed.values()} if last.has_been_edited(plan, agent)}
    likeliest = sorted(listed, key=lambda position: _rank(listed[position], edited))
    first = dict.fromkeys(position for position in _positions_of(plan, last.suspects) if position in plan.positions)
    rest = chain(likeliest, plan.positions[len(listed) :])
    return chain(first, (position for position in rest if position not in first))


def _rank(scenario: Listed, edited: set[str]) -> tuple[int, int]:
    """A scenario is one case, a claim is dozens, and a row of the matrix seldom shows what the frontier does not."""
    if scenario.claim:
        return 1 if scenario.agent in edited else 2, _CLAIMS.index(scenario.claim)
    return 3 if scenario.is_a_row else 0, 0


def _positions_of(plan: Plan, suspects: list[Suspect]) -> Iterator[int]:
    cases: dict[str, dict[int, str | None]] = {}
    for suspect in suspects:
        if suspect.row is not None:
            yield len(plan.listed) + suspect.row
        file = suspect.feature
        alike = {p: each for p, each in enumerate(plan.listed) if (each.file, each.name) == (file, suspect.name)}
        if len(alike) > 1 and file not in cases:
            cases[file] = _cases_by_line(plan, file)
        yield from (p for p, each in alike.items() if len(alike) == 1 or cases[file][each.place] == suspect.case)


def _cases_by_line(plan: Plan, file: str) -> dict[int, str | None]:
    scenarios = plan.loader.parse(file).walk_scenarios()
    return {each.line: case.id if (case := plan.loader.case(each)) else None for each in scenarios}
