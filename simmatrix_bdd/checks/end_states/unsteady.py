"""What differs between undisturbed runs of the same signals. As little of it as will do is left out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...history.end_state import EndState
from ..normaliser import DAY
from .compare import Difference, compare_two, lists_in
from .lines import Line, LineReader, differing_paths, values_by_path
from .row_kinds import sporadic_kinds
from .rules import Field, Rules

_LIKE_AN_ID = re.compile(r"'(?=.*[A-Za-z])[\w-]{8,}'")


def without_the_unsteady(runs: Sequence[EndState], rules: Rules) -> Rules:
    """Rows come first, then their values, the order of their lists, and their times. Each would blur the next."""
    if not (differences := list(_differences(runs, rules))):
        return rules
    lists = {field for each in differences for field in lists_in([*each.found, *each.wanted], each.part)}
    rules = _without_sporadic_rows(runs, rules.shuffling(*lists))
    for other in runs[1:]:
        rules = _without_unsteady_values((runs[0], other), rules)
    for field in sorted(lists):
        ordered = replace(rules, shuffled=rules.shuffled - {field})
        if _count(runs, ordered) <= _count(runs, rules):
            rules = ordered
    jitter = {(each.fields[0], abs(each.late)) for each in _differences(runs, rules) if each.kind == "time"}
    return replace(rules, jitter=rules.jitter | jitter)


def _differences(runs: Sequence[EndState], rules: Rules) -> Iterator[Difference]:
    for other in runs[1:]:
        yield from compare_two(other, runs[0], rules, by_values=False)


def _count(runs: Sequence[EndState], rules: Rules) -> int:
    return sum(difference.kind != "time" for difference in _differences(runs, rules))


def _without_sporadic_rows(runs: Sequence[EndState], rules: Rules) -> Rules:
    for part in {difference.part for difference in _differences(runs, rules) if not difference.paths}:
        rules = replace(rules, sporadic=rules.sporadic | sporadic_kinds(part, runs, rules))
    return rules


def _without_unsteady_values(runs: tuple[EndState, EndState], rules: Rules) -> Rules:
    for difference in _differences(runs, rules):
        part = difference.part
        if difference.kind == "links":
            rules = rules.hiding(*((each, path) for each, path in rules.drawn if each == part))
        elif not difference.paths:
            rules = rules.hiding((part, ""))
        elif difference.kind == "rows":
            for field in difference.fields:
                rules = _excusing(field, difference, runs, rules)
    return rules


def _excusing(field: Field, difference: Difference, runs: tuple[EndState, EndState], rules: Rules) -> Rules:
    """Times keep their distance, ids are renamed, and a text keeps its steady words. Else the field is hidden."""
    part, path = field

    def differs(under: Rules) -> bool:
        return path in differing_paths(*(LineReader(run, under).of(part) for run in runs))

    dated = replace(rules, dated=rules.dated | {field})
    if differs(rules) and not differs(dated):
        off = (each.late for each in _differences(runs, dated) if each.fields == [field])
        if all(abs(late) < DAY for late in off):  # else they are only large numbers
            return dated
    if _are_ids(difference, path):
        return replace(rules, drawn=rules.drawn | {field})
    ours, theirs = (_words(lines, path) for lines in (difference.found, difference.wanted))
    places = {place for place, _ in (ours - theirs) + (theirs - ours)}
    blurred = replace(rules, blurred=rules.blurred | {(field, place) for place in places})
    if places and places != {place for place, _ in ours + theirs} and not differs(blurred):
        return blurred
    return rules.hiding(field)


def _are_ids(difference: Difference, path: str) -> bool:
    ours, theirs = (set(values_by_path(lines).get(path, ())) for lines in (difference.found, difference.wanted))
    return ours.isdisjoint(theirs) and all(map(_LIKE_AN_ID.fullmatch, ours | theirs))


def _words(lines: list[Line], path: str) -> Counter[tuple[int, str]]:
    """Each with its place in its text."""
    texts = Counter(values_by_path(lines).get(path, {})).elements()
    return Counter(pair for text in texts for pair in enumerate(text.split()))
