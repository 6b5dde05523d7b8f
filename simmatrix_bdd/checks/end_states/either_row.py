"""Matches the rows of a table in which two versions differ. None may be lost or doubled, and each is of one version."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...history.end_state import Part
from ..normaliser import blanked
from .compare import Difference
from .lines import Line, differing_paths, tally

Leaf = tuple[str, str]


def filled(line: Line) -> Counter[Leaf]:
    return Counter((path, blanked(value)) for path, value in line.leaves if value != "null")


@dataclass(eq=False)
class _Wanted:
    line: Line
    version: Literal["old", "new", "both"]
    leaves: Counter[Leaf]
    group: tuple[int, frozenset[int]] = (0, frozenset())
    """Rows that may stand for each other: they came, or went, for the same signals."""
    found: Line | None = None


class Matching:
    def __init__(
        self,
        part: Part,
        found: list[Line],
        old: list[Line],
        new: list[Line],
        left_behind: Collection[Leaf],
        owed: frozenset[int],
    ) -> None:
        """The previous version does not take the signals that are `owed`, so what it lacks for those is no outcome."""
        self.part, self.found, self._owed = part, _one_by_one(found), owed
        self.wanted = _wanted_rows(_one_by_one(old), _one_by_one(new), self.found)
        self._allowed = {*left_behind, *(leaf for each in self.wanted for leaf in each.leaves)}
        self._written_by_both = _paths(old) & _paths(new)
        rest = [line for line in self.found if not self._take(line, is_exact=True)]
        self.strays = [line for line in rest if not self._take(line, is_exact=False)]

    def _take(self, line: Line, *, is_exact: bool) -> bool:
        leaves = filled(line)
        for each in self.wanted:
            fits = leaves == each.leaves if is_exact else self._extends(leaves, each)
            if fits and not each.found and each.line.times == line.times and self._has_room(each):
                each.found = line
                return True
        return False

    def _extends(self, leaves: Counter[Leaf], wanted: _Wanted) -> bool:
        """One version may write a row, and the other, or the migration, add what only it knows of."""
        further = leaves - wanted.leaves
        is_known = all(leaf in self._allowed and leaf[0] not in self._written_by_both for leaf in further)
        return wanted.leaves <= leaves and is_known

    def _group_of(self, wanted: _Wanted) -> list[_Wanted]:
        return [each for each in self.wanted if each.version != "both" and each.group == wanted.group]

    def _has_room(self, wanted: _Wanted) -> bool:
        """For no more rows than the version with the most has."""
        group = self._group_of(wanted)
        return wanted.version == "both" or sum(bool(each.found) for each in group) < max(_sizes(group))

    def missing(self) -> list[_Wanted]:
        """As many as the version with the fewest has beyond those found."""
        lacking: list[_Wanted] = []
        for wanted in self.wanted:
            group = self._group_of(wanted)
            old, new = _sizes(group)
            least = new if wanted.line.signals & self._owed else min(old, new)
            is_short = sum(bool(each.found) or each in lacking for each in group) < least
            if not wanted.found and (wanted.version == "both" or (wanted.version == "new" and is_short)):
                lacking.append(wanted)
        return lacking

    def difference(self, missing: list[_Wanted]) -> Difference:
        lines = [each.line for each in missing]
        paths = differing_paths(self.strays, lines) if len(lines) == len(self.strays) else ()
        matched = [each.found for each in self.wanted if each.found]
        return Difference(self.part, self.found, [*matched, *lines], paths=tuple(paths))


def of_neither(matchings: Sequence[Matching]) -> Iterator[Difference]:
    moved = _lost_in_moving([each for matching in matchings for each in matching.wanted])
    for matching in matchings:
        missing = matching.missing()
        missing += [each for each in matching.wanted if each in moved and each not in missing]
        if missing or matching.strays:
            yield matching.difference(missing)


def _lost_in_moving(wanted: list[_Wanted]) -> list[_Wanted]:
    """What one version puts here and the other there has to be somewhere."""
    lost = []
    for number in {number for each in wanted for number in each.line.signals}:
        own = [each for each in wanted if each.version != "both" and number in each.line.signals]
        if min(_sizes(own)) and not any(each.found for each in own):
            lost += [each for each in own if each.version == "new"]
    return lost


def _wanted_rows(old: list[Line], new: list[Line], found: list[Line]) -> list[_Wanted]:
    """Those of both first. A column that the store no longer has, or not yet, is left out."""
    columns = {column for line in found for column, _ in line.cells}
    gone = {column for line in (*old, *new) for column, _ in line.cells} - columns if found else set()

    def leaves(line: Line) -> Counter[Leaf]:
        return Counter({leaf: n for leaf, n in filled(line).items() if leaf[0].partition(".")[0] not in gone})

    wanted = [_Wanted(line, "new", leaves(line)) for line in new]
    for line in old:
        own = _Wanted(line, "old", leaves(line))
        alike = (
            each
            for each in wanted
            if each.version == "new" and (each.leaves, each.line.times) == (own.leaves, line.times)
        )
        if twin := next(alike, None):
            twin.version = "both"
        else:
            wanted.append(own)
    apart = [each for each in wanted if each.version != "both"]
    naming = {
        version: any(each.line.signals for each in apart if each.version == version)
        for version in {each.version for each in apart}
    }
    for each in apart:
        each.group = each.line.times, each.line.signals if all(naming.values()) else frozenset()
    return sorted(wanted, key=lambda each: each.version != "both")


def _sizes(group: list[_Wanted]) -> tuple[int, int]:
    counts = Counter(each.version for each in group)
    return counts["old"], counts["new"]


def _paths(lines: Iterable[Line]) -> set[str]:
    return {path for line in lines for path, _ in filled(line)}


def _one_by_one(lines: list[Line]) -> list[Line]:
    """A row that went and a like one that came cancel out."""
    examples = {line.text: line for line in lines}
    return [
        replace(examples[text], times=1 if n > 0 else -1) for text, n in tally(lines).items() for _ in range(abs(n))
    ]
