"""Narrows the Examples table of one Scenario Outline, by moving what it can into the steps."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile

from ..scenario.phrase import Sentence
from ..scenario.tally import write_tally
from .scenario import Column, OutlineStep, ScenarioSteps

SCREEN, WIDE_SCREEN, _SHORT_CELL, _LONGEST_BASE = 110, 150, 24, 70


def _bulk(cells: list[str]) -> tuple[int, int]:
    return sum(len(cell) > SCREEN for cell in cells), max(map(len, cells))


class OutlineTable:
    def __init__(self, name: str, rows: Sequence[ScenarioSteps], order: Sequence[str]) -> None:
        """The rows all have the same steps. `order` is that of the items in a list."""
        self.name, self.steps = name, rows[0].steps
        self._order, self._is_lone = order, len(rows) == 1
        self._has_tables = any(step.table for step in self.steps)
        self.columns: dict[Column, list[str]] = {}
        self._lists: dict[Column, list[Counter[str]]] = {}
        for column in rows[0].cells:
            cells = [row.cells[column] for row in rows]
            self.columns[column] = [cell if isinstance(cell, str) else self._write(cell) for cell in cells]
            if lists := [cell for cell in cells if not isinstance(cell, str)]:
                self._lists[column] = lists

    def tidy(self) -> None:
        """Constant columns move into the steps, and lists are said by a count, by another or by their difference."""
        self._fold_constants()
        if self._is_lone:
            return
        bases = [base for column in self._lists if column in self.columns and (base := self._shorten(column))]
        for column in sorted(self._lists, key=lambda column: column.is_set):
            if column not in self.columns or column in bases:
                continue
            too_wide = self.width() > (WIDE_SCREEN if column.is_set or self._has_tables else SCREEN)
            if too_wide or not column.is_set:
                self._say_by_difference(column, needed=too_wide)

    @property
    def has_differences(self) -> bool:
        return any(column.difference for column in self.columns)

    def fill_in(self) -> None:
        """Move into the steps every column that is the same in all rows."""
        for column, cells in list(self.columns.items()):
            if len(set(cells)) == 1:
                self._substitute(column, self.columns.pop(column)[0])

    def names(self) -> list[str]:
        """The name, as each row makes it."""
        rows = [
            dict(zip(map(str, self.columns), cells, strict=True)) for cells in zip(*self.columns.values(), strict=True)
        ]
        return [reduce(lambda name, cell: name.replace(*cell), row.items(), self.name) for row in rows]

    def avoid(self, texts: Sequence[str]) -> None:
        """Rename the columns that behave would take the user's own words for."""
        for column in list(self.columns):
            free = column
            while any(str(free) in text for text in texts):
                free = replace(free, name=f"{free.name}_")
            if free != column:
                self._rename(column, free)

    def _write(self, counts: Counter[str]) -> str:
        return write_tally(counts, self._order)

    def width(self) -> int:
        return sum(max(map(len, [column.name, *cells])) + 3 for column, cells in self.columns.items())

    def _substitute(self, column: Column, text: str) -> None:
        def filled(step: OutlineStep) -> OutlineStep:
            if isinstance(step.words, str):
                return step
            fields = tuple((name, value.replace(str(column), text)) for name, value in step.words.fields)
            table = tuple((name, value.replace(str(column), text)) for name, value in step.table)
            return OutlineStep(step.keyword, Sentence(step.words.phrase, fields), table)

        self.name = self.name.replace(str(column), text)
        self.steps = [filled(step) for step in self.steps]

    def _rename(self, old: Column, new: Column) -> None:
        self._substitute(old, str(new))
        self.columns = {new if column == old else column: cells for column, cells in self.columns.items()}

    def _fold_constants(self) -> None:
        """A lone row keeps its counts in the table, where a reader looks for them, and its lists in the steps."""
        constant = [column for column, cells in self.columns.items() if len(set(cells)) == 1]
        if self._is_lone:
            constant = [column for column in constant if len(self.columns[column][0]) > _SHORT_CELL]
        if len(constant) == len(self.columns):  # a table needs a column
            del constant[0]
        for column in constant:
            self._substitute(column, self.columns.pop(column)[0])

    def _shorten(self, column: Column) -> Column | None:
        """`a x<instances>`, or `<evidence>, a`, where that fits every row. Returns the list that it builds on."""
        values = self._lists[column]
        if not column.is_set and (text := self._by_count(values)):
            self._fold(column, text)
            return None
        for base in takewhile(lambda other: other != column, self._lists):
            pairs = list(zip(values, self._lists[base], strict=True))
            is_short = base in self.columns and max(map(len, self.columns[base])) <= _LONGEST_BASE
            if not is_short or not all(own >= other for own, other in pairs):
                continue
            rest = self._by_count([own - other for own, other in pairs])
            is_worth_it = (not column.is_set) if rest else self.width() > SCREEN
            if rest is not None and is_worth_it:
                self._fold(column, f"{base}, {rest}" if rest else str(base))
                return base
        return None

    def _fold(self, column: Column, text: str) -> None:
        del self.columns[column]
        self._substitute(column, text)

    def _by_count(self, values: list[Counter[str]]) -> str | None:
        """One text for all these lists, if every count that varies has a column of its own."""
        multipliers = {tuple(cells): other for other, cells in self.columns.items() if other.multiplies}
        items = []
        for name in self._order:
            counts = tuple(str(value[name]) for value in values)
            if set(counts) == {"0"}:
                continue
            if counts in multipliers:
                items.append(f"{name} x{multipliers[counts]}")
            elif len(set(counts)) == 1:
                items.append(self._write(Counter({name: int(counts[0])})))
            else:
                return None
        return ", ".join(items)

    def _say_by_difference(self, column: Column, *, needed: bool) -> None:
        """Without need, only if that lets the list share a column that is already there."""
        values = self._lists[column]
        most, least = reduce(operator.or_, values), reduce(operator.and_, values)
        options = [("except", "missing", most, [self._write(most - value) for value in values])]
        if least:
            options.append(("plus", "extra", least, [self._write(value - least) for value in values]))
        word, noun, base, cells = min(options, key=lambda option: _bulk(option[3]))
        twins = [other for other, theirs in self.columns.items() if other.difference == noun and theirs == cells]
        if twins:
            difference = self._share(twins[0], meanwhile=column.meanwhile)
        elif needed and _bulk(cells) < _bulk(self.columns[column]):
            name = f"missing from {column.name}" if noun == "missing" else f"extra {column.name}"
            difference = Column(name, difference=noun)
        else:
            return
        self.columns[difference] = cells
        self._fold(column, f"{self._write(base)} {word} {difference}")

    def _share(self, twin: Column, *, meanwhile: bool) -> Column:
        """A difference that serves several lists is no longer named after one of them."""
        noun = twin.difference
        if Column(noun, difference=noun) in self.columns:
            return twin
        shared = Column(f"{noun} meanwhile" if meanwhile else noun, difference=noun)
        self._rename(twin, shared)
        return shared
