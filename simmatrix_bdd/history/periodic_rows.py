"""The rows and columns that change without a signal, such as those of a heartbeat, and tables without them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from .ids import drawn_ids_in, shape_of
from .tables import Contents, Place, Table

Row = tuple[Any, ...]


def new_rows(before: Table | None, after: Table | None) -> list[Row]:
    """An update is a row that went and one that came."""
    known = Counter(map(repr, before.rows if before else ()))
    came = []
    for row in after.rows if after else ():
        known[repr(row)] -= 1
        if known[repr(row)] < 0:
            came.append(row)
    return came


def _shape(row: Row) -> tuple[str, ...]:
    return tuple(shape_of(str(value)) for value in row)


class _Updated(NamedTuple):
    """A row that changes in place. In another run it has the same key, or else it looks the same."""

    key: str
    shape: tuple[str, ...]
    changing: frozenset[int]

    def is_like(self, row: Row) -> bool:
        cells = enumerate(zip(_shape(row), self.shape, strict=False))
        return repr(row[0]) == self.key or all(own == usual or index in self.changing for index, (own, usual) in cells)


class PeriodicRows:
    def __init__(self, idle: Sequence[Contents] = ()) -> None:
        """From looks at a fleet that got no signal. A row's first column is taken for its key."""
        self._added: dict[Place, set[tuple[str, ...]]] = defaultdict(set)
        """The shapes of the rows that come or go."""
        self._updated: dict[Place, set[_Updated]] = defaultdict(set)
        self.names: set[str] = set()
        for earlier, later in pairwise(idle):
            for place, table in later.items():
                self._learn(place, earlier.get(place), table)

    def __or__(self, other: "PeriodicRows") -> "PeriodicRows":
        both = PeriodicRows()
        for each in (self, other):
            both.names |= each.names
            for place, shapes in each._added.items():
                both._added[place] |= shapes
            for place, kinds in each._updated.items():
                both._updated[place] |= kinds
        return both

    def _learn(self, place: Place, before: Table | None, after: Table) -> None:
        went, added = {repr(row[0]): row for row in new_rows(after, before)}, []
        for row in new_rows(before, after):
            if old := went.pop(repr(row[0]), None):
                changing = frozenset(index for index, was in enumerate(old) if was != row[index])
                self._updated[place].add(_Updated(repr(row[0]), _shape(row), changing))
                self.names |= {f"{place.name}.{after.columns[index]}" for index in changing}
            else:
                added.append(row)
        for row in (*added, *went.values()):
            self._added[place].add(_shape(row))
            self.names.add(f"the periodic rows of {place.name}")

    def strip(self, contents: Contents, signal_ids: set[str]) -> Contents:
        """A row that has a signal's id follows from that signal, whatever it looks like."""
        stripped = dict(contents)
        for place in contents.keys() & {*self._added, *self._updated}:
            table, shapes = contents[place], self._added.get(place, ())
            kept = [row for row in table.rows if _shape(row) not in shapes or drawn_ids_in(repr(row)) & signal_ids]
            stripped[place] = Table(table.columns, [self._blanked(place, row) for row in kept])
        return stripped

    @property
    def has_updates(self) -> bool:
        return bool(self._updated)

    def changing_numbers(self, contents: Contents) -> dict[tuple[str, str], float]:
        """Those in the cells that are left out, by "table.column" and the row's key."""
        return {
            (f"{place.name}.{table.columns[index]}", repr(row[0])): float(row[index])
            for place, table in contents.items()
            for row in table.rows
            for index in self._changing(place, row)
            if isinstance(row[index], int | float | Decimal)
        }

    def _changing(self, place: Place, row: Row) -> set[int]:
        return {index for kind in self._updated.get(place, ()) if kind.is_like(row) for index in kind.changing}

    def _blanked(self, place: Place, row: Row) -> Row:
        changing = self._changing(place, row)
        return tuple(None if index in changing else value for index, value in enumerate(row))
