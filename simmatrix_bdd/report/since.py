"""Marks a run's failures as new or known, and its passes as mended, against an earlier run."""

import hashlib
import json
from collections import Counter
from pathlib import PurePath

from ..errors import CannotTell
from ..features.render import FILES
from .results import Folder, Result, Since, full_name, went_wrong

_MOST_NAMED = 10


def read_since(folder: Folder, fleet: str) -> Since:
    if (earlier := folder.manifest().fleet["name"]) != fleet:
        raise CannotTell(f"--since: {folder.path} holds a run of the fleet {earlier}, and not of {fleet}")
    return Since(str(folder.path), {_key(each): each["outcome"] for each in folder.results() if went_wrong(each)})


def _key(result: Result) -> str:
    """A generated scenario is known by its case, since its title, its line and its file follow the contract."""
    file = PurePath(result["feature"])
    is_generated = file.stem in (*FILES, "matrix") or file.parent.name in ("matrix", "backends")
    is_known_by_its_case = is_generated and result["case"] and "pending" not in result
    scenario = [] if is_known_by_its_case else [file.name, result.get("scenario", result["name"])]
    validator = result["name"] if result["kind"] == "validator" else ""
    return hashlib.sha256(
        json.dumps([result["case"], result.get("backend"), validator, scenario]).encode()
    ).hexdigest()[:16]


class Changes:
    def __init__(self, since: Since) -> None:
        self.folder, self._before = since.folder, since.wrong
        self.counts: Counter[str] = Counter()
        self.names: dict[str, list[str]] = {"new": [], "mended": []}
        """The first few."""
        self._judged: set[str] = set()

    def mark(self, result: Result) -> str:
        """An error that has become a failure is new, and so is the reverse."""
        before = self._before.get(_key(result))
        if went_wrong(result):
            return "known" if before == result["outcome"] else "new"
        return "mended" if before and result["outcome"] == "passed" else ""

    def add(self, result: Result) -> None:
        if mark := self.mark(result):
            self.counts[mark] += 1
            self._judged.add(_key(result))
            if mark in self.names and self.counts[mark] <= _MOST_NAMED:
                self.names[mark].append(full_name(result))

    @property
    def tally(self) -> str:
        text = ", ".join(f"{self.counts[mark]:,} {mark}" for mark in ("new", "known", "mended"))
        left = len(self._before.keys() - self._judged)
        return f"{text}; {left:,} that went wrong there did not run" if left else text

    def named(self) -> list[tuple[str, str]]:
        """Each with its mark."""
        found = []
        for mark, names in self.names.items():
            found += [(mark, name) for name in names]
            if more := self.counts[mark] - len(names):
                found.append((mark, f"and {more:,} more"))
        return found
