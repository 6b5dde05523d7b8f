"""The causes of one check's failures, or of its errors, in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...plurals import counted
from .search import Conjunction, find_conditions, holds, in_common, members, union

_VERBS = {"failed": ("fails", "failure"), "error": ("ends in an error", "error")}


@dataclass(frozen=True)
class Check:
    validator: str
    """Empty for the scenario's own steps."""
    outcome: str


@dataclass(frozen=True)
class Cause:
    check: Check
    text: str
    examples: list[int]
    """Scenarios by index, the smallest first. One for a condition, and several where there is none."""
    found: Conjunction | None = None
    """The condition, unless none fits."""


def causes_of(
    check: Check, conditions: Mapping[str, int], bad: int, good: int, cases: int, rows: int, order: Sequence[int]
) -> Iterator[Cause]:
    """Rows all assert the same, so they come first. Another scenario may pass only because it asserts less."""
    verb, noun = _VERBS[check.outcome]
    subject = f"the validator {check.validator} " if check.validator else ""
    of_rows = find_conditions(conditions, bad & rows, good & rows, order)
    widened = [replace(found, where=holds(conditions, found.terms, bad & cases)) for found in of_rows]
    rest = bad & cases & ~rows & ~union(widened)
    others = find_conditions(conditions, rest, good & cases, order)
    for found in (*widened, *others):
        among, unit = (rows, "row") if found in widened else (cases, "case")
        number = holds(conditions, found.terms, bad & among).bit_count()
        when = f"whenever {_joined(found.terms)}" if found.terms else f"in every {unit}"
        text = f"{subject}{verb} {when}: {number:,} of {counted(number, f'such {unit}' if found.terms else unit)}"
        if beside := (found.where & ~among).bit_count():
            text += f" and {counted(beside, 'scenario')} outside the matrix"
        if found.terms and found.where == bad:
            text += ", and no other"
        yield Cause(check, text, [next(members(found.where, order))], found)
    if left := bad & ~union([*widened, *others]):
        number = left.bit_count()
        whose = f" of {subject.strip()}" if subject else ""
        text = f"{counted(number, noun)}{whose} {'fits' if number == 1 else 'fit'} no condition"
        if shared := in_common(conditions, left, good & cases):
            text += f". In all of them {shared.terms[0]}, but so it is in {(shared.where & good).bit_count():,} others"
        yield Cause(check, text, [i for i, _ in zip(members(left, order), range(5), strict=False)])


def _joined(terms: Sequence[str]) -> str:
    return " and ".join(terms) if len(terms) < 3 else f"{', '.join(terms[:-1])}, and {terms[-1]}"
