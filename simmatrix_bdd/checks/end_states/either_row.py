"""Matches the rows of a table in which two versions differ. None may be lost or doubled, and each is of one version."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ...history.end_state import Part
from ..normaliser import blanked
from .compare import Difference
from .lines import Line, differing_paths, tally

Leaf = tuple[str, str]


def filled(line: Line) -> Counter[Leaf]:
    return Counter((path, blanked(value)) for path, value in line.leaves if value != "null")


@dataclass(eq=False)
class _Group:
    """Rows that may stand for each other: they came, or went, for the same signals. The counts are of rows."""

    old: int = 0
    new: int = 0
    found: int = 0


@dataclass(eq=False)
class _Wanted:
    line: Line
    version: Literal["old", "new", "both"]
    leaves: Counter[Leaf]
    group: _Group = field(default_factory=lambda: _Group(1, 1))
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
        self._by_core: dict[object, list[_Wanted]] = defaultdict(list)
        for each in self.wanted:
            self._by_core[self._core(each.line, each.leaves)].append(each)
        rest = [line for line in self.found if not self._take(line, is_exact=True)]
        self.strays = [line for line in rest if not self._take(line, is_exact=False)]

    def _core(self, line: Line, leaves: Counter[Leaf]) -> object:
        """What has to be as in the row of one version."""
        return line.times, frozenset(pair for pair in leaves.items() if pair[0][0] in self._written_by_both)

    def _take(self, line: Line, *, is_exact: bool) -> bool:
        """One version may write a row, and the other, or the migration, add what only it knows of."""
        leaves = filled(line)
        for each in self._by_core[self._core(line, leaves)]:
            group = each.group
            has_room = not each.found and group.found < max(group.old, group.new)
            allowed = set() if is_exact else self._allowed
            if has_room and each.leaves <= leaves and allowed.issuperset(leaves - each.leaves):
                each.found = line
                group.found += 1
                return True
        return False

    def missing(self) -> Iterator[_Wanted]:
        """As many as the version with the fewest has beyond those found."""
        listed: Counter[_Group] = Counter()
        for each in self.wanted:
            group = each.group
            least = group.new if each.line.signals & self._owed else min(group.old, group.new)
            if not each.found and each.version != "old" and group.found + listed[group] < least:
                listed[group] += 1
                yield each

    def difference(self, missing: list[_Wanted]) -> Difference:
        lines = [each.line for each in missing]
        paths = differing_paths(self.strays, lines) if len(lines) == len(self.strays) else ()
        matched = [each.found for each in self.wanted if each.found]
        return Difference(self.part, self.found, [*matched, *lines], paths=tuple(paths))


def of_neither(matchings: Sequence[Matching]) -> Iterator[Difference]:
    moved = _lost_in_moving([each for matching in matchings for each in matching.wanted])
    for matching in matchings:
        missing = list(dict.fromkeys([*matching.missing(), *(each for each in matching.wanted if each in moved)]))
        if missing or matching.strays:
            yield matching.difference(missing)


def _lost_in_moving(wanted: list[_Wanted]) -> set[_Wanted]:
    """What one version puts here and the other there has to be somewhere."""
    by_signals: dict[frozenset[int], list[_Wanted]] = defaultdict(list)
    for each in wanted:
        if not each.group.old or not each.group.new:
            by_signals[each.line.signals].append(each)
    moved = [rows for rows in by_signals.values() if len({each.version for each in rows}) == 2]
    return {each for rows in moved if not any(one.found for one in rows) for each in rows if each.version == "new"}


def _wanted_rows(old: list[Line], new: list[Line], found: list[Line]) -> list[_Wanted]:
    """Those of both first. A column that the store no longer has, or not yet, is left out."""
    columns = {column for line in found for column, _ in line.cells}

    def wanted(line: Line, version: Literal["old", "new"]) -> _Wanted:
        gone = {column for column, _ in line.cells} - columns if found else set()
        kept = {leaf: n for leaf, n in filled(line).items() if leaf[0].partition(".")[0] not in gone}
        return _Wanted(line, version, Counter(kept))

    rows = [wanted(line, "new") for line in new]
    twins = defaultdict(list)
    for each in rows:
        twins[each.line.times, frozenset(each.leaves.items())].append(each)
    for each in (wanted(line, "old") for line in old):
        if alike := twins[each.line.times, frozenset(each.leaves.items())]:
            alike.pop().version = "both"
        else:
            rows.append(each)
    _form_groups([each for each in rows if each.version != "both"])
    return sorted(rows, key=lambda each: each.version != "both")


def _form_groups(rows: list[_Wanted]) -> None:
    """By signal, unless only one version's rows name theirs."""
    goes_by_signal = {each.version for each in rows} == {each.version for each in rows if each.line.signals}
    groups: dict[object, _Group] = defaultdict(_Group)
    for each in rows:
        each.group = groups[each.line.times, goes_by_signal and each.line.signals]
        each.group.old += each.version == "old"
        each.group.new += each.version == "new"


def _paths(lines: Iterable[Line]) -> set[str]:
    return {path for line in lines for path, _ in filled(line)}


def _one_by_one(lines: list[Line]) -> list[Line]:
    """A row that went and a like one that came cancel out."""
    examples = {line.text: line for line in lines}
    return [
        replace(examples[text], times=1 if n > 0 else -1) for text, n in tally(lines).items() for _ in range(abs(n))
    ]
