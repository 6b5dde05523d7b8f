"""Running totals and serial numbers: their values follow from the order of the rows, which is not compared."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import permutations

from ...history.end_state import Part
from ..normaliser import blanked
from .lines import Line, values_by_path
from .rules import Field

_PRECISION = 10**6
_Ends = tuple[Counter[int], Counter[int]]


def numbers_at(path: str, lines: list[Line]) -> list[Decimal] | None:
    """Sorted. None, unless every row has a number there."""
    rows = [line.numbers for line in _rows(lines)]
    return sorted(row[path] for row in rows) if rows and all(path in row for row in rows) else None


def may_be_flags(parts: Mapping[Part, list[Line]]) -> frozenset[Field]:
    """Fields with two values that are one apart, as for "won" and "lost". Two serial numbers look the same."""
    found = set()
    for part, lines in parts.items():
        for path in values_by_path(lines):
            numbers = set(numbers_at(path, lines) or ())
            if len(numbers) == 2 and max(numbers) - min(numbers) == 1 and _is_one_for_each_signal(path, lines):
                found.add((part, path))
    return frozenset(found)


def _is_one_for_each_signal(path: str, lines: list[Line]) -> bool:
    """The lines of one order may be numbered 1 and 2, however many orders there are."""
    pairs = {(row.signals, row.numbers[path]) for row in _rows(lines) if row.signals}
    return len(pairs) == len({signals for signals, _ in pairs})


def is_running_total(path: str, one: list[Line], other: list[Line], given: Collection[str]) -> bool:
    """In both, each value is another row's plus an amount, and the chains that this makes begin and end alike."""
    if not numbers_at(path, one) or not numbers_at(path, other):
        return False
    rows, half = [*_rows(one), *_rows(other)], len(_rows(one))
    values = [row.numbers[path] for row in rows]
    choices = list(_amounts(path, rows))
    if not all(f"{float(value):g}" in given for value in values):  # quantities of 1 and 2 are no serial numbers
        choices.append([Decimal(1)] * len(rows))
    for amounts in choices:
        # With both signs, this covers the balance before a row as well as that after it.
        for sign in (1, -1):
            links = [(value - sign * amount, value) for value, amount in zip(values, amounts, strict=True)]
            ours, theirs = _ends(links[:half]), _ends(links[half:])
            if ours == theirs and ours[0].total() < half:
                return True
    return False


def _amounts(path: str, rows: list[Line]) -> Iterator[list[Decimal]]:
    """What each row may have added: a column, one column less another, or a column whose sign is a word."""
    numbers = [row.numbers for row in rows]
    names = dict.fromkeys(name for row in numbers for name in row if name != path)
    columns = [[row.get(name, Decimal(0)) for row in numbers] for name in names]
    yield from columns
    for credits, debits in permutations(columns, 2):
        if not any(credit and debit for credit, debit in zip(credits, debits, strict=True)):
            yield [credit - debit for credit, debit in zip(credits, debits, strict=True)]
    for signs in _sides(rows):
        yield from ([sign * amount for sign, amount in zip(signs, column, strict=True)] for column in columns)


def _sides(rows: list[Line]) -> Iterator[list[int]]:
    """For each field with two values, such as "debit" and "credit": which of them each row has."""
    cells = [dict(row.leaves) for row in rows]
    for name in cells[0]:
        words = [blanked(row.get(name, "")) for row in cells]
        if len(set(words)) == 2:
            yield [1 if word == words[0] else -1 for word in words]


def _ends(links: list[tuple[Decimal, Decimal]]) -> _Ends:
    before, after = (Counter(round(link[end] * _PRECISION) for link in links) for end in (0, 1))
    return before - after, after - before


def _rows(lines: list[Line]) -> list[Line]:
    return [line for line in lines for _ in range(line.times)]
