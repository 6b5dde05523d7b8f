"""Narrows the Examples table of one Scenario Outline, by moving what it can into the steps."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from ..scenario.phrase import Sentence
from ..scenario.tally import write_tally
from .scenario import Column, OutlineStep, ScenarioSteps

SCREEN, _WIDE_SCREEN, _SHORT_CELL = 110, 150, 24


def _bulk(cells: list[str]) -> tuple[int, int]:
    return sum(len(cell) > SCREEN for cell in cells), max(map(len, cells))


class OutlineTable:
    def __init__(self, name: str, rows: Sequence[ScenarioSteps], order: Sequence[str]) -> None:
        """The rows all have the same steps. `order` is that of the items in a list."""
        self.name, self.steps = name, rows[0].steps
        self._order, self._is_lone = order, len(rows) == 1
        self.columns: dict[Column, list[str]] = {}
        self._lists: dict[Column, list[Counter[str]]] = {}
        for column in rows[0].cells:
            cells = [row.cells[column] for row in rows]
            self.columns[column] = [cell if isinstance(cell, str) else self._write(cell) for cell in cells]
            if lists := [cell for cell in cells if not isinstance(cell, str)]:
                self._lists[column] = lists

    def tidy(self) -> None:
        """Constant columns move into the steps, and lists are said by a count or by their difference."""
        self._fold_constants()
        if self._is_lone:
            return
        for column in sorted(self._lists, key=lambda column: column.is_set):
            if column not in self.columns or self._say_by_count(column):
                continue
            too_wide = self._width() > (_WIDE_SCREEN if column.is_set else SCREEN)
            if too_wide or not column.is_set:
                self._say_by_difference(column, needed=too_wide)

    def fill_in(self) -> None:
        """Move into the steps every column that is the same in all rows."""
        for column, cells in list(self.columns.items()):
            if len(set(cells)) == 1:
                self._substitute(column, self.columns.pop(column)[0])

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

    def _width(self) -> int:
        return sum(max(map(len, [column.name, *cells])) + 3 for column, cells in self.columns.items())

    def _substitute(self, column: Column, text: str) -> None:
        def filled(step: OutlineStep) -> OutlineStep:
            if isinstance(step.words, str):
                return step
            fields = tuple((name, value.replace(str(column), text)) for name, value in step.words.fields)
            return replace(step, words=Sentence(step.words.phrase, fields))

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

    def _say_by_count(self, column: Column) -> bool:
        """`a x<instances>, b`, where every count that varies is the number of instances or hosts."""
        multipliers = {tuple(cells): other for other, cells in self.columns.items() if other.multiplies}
        items = []
        for name in self._order:
            counts = tuple(str(value[name]) for value in self._lists[column])
            if set(counts) == {"0"}:
                continue
            if counts in multipliers:
                items.append(f"{name} x{multipliers[counts]}")
            elif len(set(counts)) == 1:
                items.append(self._write(Counter({name: int(counts[0])})))
            else:
                return False
        del self.columns[column]
        self._substitute(column, ", ".join(items))
        return True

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
        del self.columns[column]
        self.columns[difference] = cells
        self._substitute(column, f"{self._write(base)} {word} {difference}")

    def _share(self, twin: Column, *, meanwhile: bool) -> Column:
        """A difference that serves several lists is no longer named after one of them."""
        noun = twin.difference
        if Column(noun, difference=noun) in self.columns:
            return twin
        shared = Column(f"{noun} meanwhile" if meanwhile else noun, difference=noun)
        self._rename(twin, shared)
        return shared
