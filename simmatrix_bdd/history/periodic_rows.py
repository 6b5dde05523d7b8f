"""The rows and columns that change without a signal, such as those of a heartbeat, and tables without them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from .ids import drawn_ids_in
from .tables import Contents, Place, Table

Row = tuple[Any, ...]
_VARYING = re.compile(r"[\w.:+-]*\d[\w.:+-]*")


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
    """What rows of one kind share: all but their numbers, times and ids."""
    return tuple(_VARYING.sub("#", str(value)) for value in row)


class PeriodicRows:
    def __init__(self, idle: Sequence[Contents] = ()) -> None:
        """From looks at a fleet that got no signal."""
        self._added: dict[Place, set[tuple[str, ...]]] = defaultdict(set)
        """The shapes of the rows that come or go."""
        self._updated: dict[Place, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
        """By the shape of a row's first column, which tends to be its key: the columns that change."""
        for earlier, later in pairwise(idle):
            for place, table in later.items():
                self._learn(place, earlier.get(place), table)

    def _learn(self, place: Place, before: Table | None, after: Table) -> None:
        went = {repr(row[0]): row for row in new_rows(after, before)}
        for row in new_rows(before, after):
            if old := went.pop(repr(row[0]), None):
                cells = zip(after.columns, old, row, strict=False)
                self._updated[place][_shape(row[:1])] |= {column for column, was, now in cells if was != now}
            else:
                self._added[place].add(_shape(row))
        if went:
            self._added[place] |= set(map(_shape, went.values()))

    def names(self) -> Iterator[str]:
        yield from (f"rows of {place.name}" for place in self._added)
        for place, kinds in self._updated.items():
            yield from (f"{place.name}.{column}" for column in sorted(set().union(*kinds.values())))

    def strip(self, contents: Contents, signal_ids: set[str]) -> Contents:
        """A row that has a signal's id follows from that signal, whatever it looks like."""
        stripped = dict(contents)
        for place in contents.keys() & {*self._added, *self._updated}:
            table, shapes = contents[place], self._added.get(place, ())
            kept = [row for row in table.rows if _shape(row) not in shapes or drawn_ids_in(repr(row)) & signal_ids]
            stripped[place] = Table(table.columns, [self._blanked(place, table.columns, row) for row in kept])
        return stripped

    def _blanked(self, place: Place, columns: tuple[str, ...], row: Row) -> Row:
        changing = self._updated.get(place, {}).get(_shape(row[:1]), ())
        return tuple(None if column in changing else value for column, value in zip(columns, row, strict=True))
