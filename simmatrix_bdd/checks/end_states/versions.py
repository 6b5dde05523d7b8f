"""Compares a run of two versions with the run of each alone.

Where those two agree, it has to agree with them, as after any trouble. Where they differ, each row may be of either.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...history.end_state import Cells, EndState, Part, rows_of
from .compare import Difference, compare_two, links_last
from .diagnosis import diagnose
from .either_row import Matching, filled, of_neither
from .lines import Line, LineReader, tally
from .rules import Field, Rules


def compare_with_either(found: EndState, new: EndState, rules: Rules) -> list[Difference]:
    if not new.previous:
        return compare_two(found, new, rules)
    (old, new, found), rules = _on_one_footing([new.previous, new, found], rules)
    apart = _apart(old, new, rules)
    differences = compare_two(found, new, rules.hiding(*(field for each in apart for field in each.fields)))
    parts = dict.fromkeys(each.part for each in apart)
    matchings = [_matching(part, found, old, new, rules) for part in parts]
    of_rows = list(of_neither(matchings))
    return of_rows + [each for each in differences if each.part not in {one.part for one in of_rows}]


def _apart(old: EndState, new: EndState, rules: Rules) -> list[Difference]:
    return diagnose(lambda under: links_last(compare_two(old, new, under)), rules)


def _matching(part: Part, found: EndState, old: EndState, new: EndState, rules: Rules) -> Matching:
    ours, of_old, of_new = (LineReader(state, rules).of(part) for state in (found, old, new))
    left_behind = {(path, value) for (own, path), value in rules.left_behind if own == part}
    return Matching(part, ours, of_old, of_new, left_behind, owed=new.left_to_the_successor)


def parts_apart(new: EndState, rules: Rules) -> list[Part]:
    """Those in which the two versions differ."""
    if not new.previous:
        return []
    (old, new), rules = _on_one_footing([new.previous, new], rules)
    return list(dict.fromkeys(each.part for each in _apart(old, new, rules)))


def values_left_behind(run: EndState, new: EndState, rules: Rules) -> Iterator[tuple[Field, str]]:
    """`run` is one of the previous version, whose stores were migrated before or afterwards."""
    assert new.previous
    (_, _, run), rules = _on_one_footing([new.previous, new, run], rules)
    for part, lines in LineReader(run, rules).all().items():
        yield from (((part, path), value) for line in lines for path, value in filled(line))


def _on_one_footing(states: Sequence[EndState], rules: Rules) -> tuple[list[EndState], Rules]:
    """A table that the first two runs began with differently is compared whole, and not by its changes.

    Each version has made its own stores, so the ids and times of their first rows say nothing.
    """
    if all(state.before == states[0].before for state in states):
        return list(states), rules
    states = [replace(state, old_ids=frozenset()) for state in states]
    old, new = (LineReader(replace(state, changes=_first_rows(state)), rules).all() for state in states[:2])
    whole = [part for part in {*old, *new} if tally(old.get(part, ())) != tally(new.get(part, ()))]
    dated = {(field, math.inf) for part, lines in new.items() for field in _dated(part, lines)}
    return [_with_first_rows(state, whole) for state in states], replace(rules, jitter=rules.jitter | dated)


def _dated(part: Part, lines: list[Line]) -> set[Field]:
    return {(part, path) for line in lines for path, _ in line.stamps}


def _first_rows(state: EndState) -> dict[Part, Counter[Cells]]:
    return {Part.of(place): rows_of(table) for place, table in state.before.items()}


def _with_first_rows(state: EndState, parts: list[Part]) -> EndState:
    changes, first = dict(state.changes), _first_rows(state)
    for part in parts:
        changes[part] = changes.get(part, Counter()) + first.get(part, Counter())
    return replace(state, changes=changes)
