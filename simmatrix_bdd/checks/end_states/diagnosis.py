"""Narrows a failed comparison down to the fields at fault."""

from collections.abc import Callable
from dataclasses import replace

from .compare import Difference, lists_in
from .rules import Rules, entry_for

Compare = Callable[[Rules], list[Difference]]
_MOST_ROUNDS = 6


def diagnose(compare: Compare, rules: Rules) -> list[Difference]:
    """One difference may hide another, so what is found is left out and the states are compared again."""
    found: list[Difference] = []
    for _ in range(_MOST_ROUNDS):
        if not (differences := _of_order_alone(compare, rules) or _narrowed(compare, rules)):
            break
        found += differences
        for each in differences:
            if each.kind == "order":
                rules = rules.shuffling(*each.fields)
            else:
                rules = replace(rules, ignored=rules.ignored | {entry_for(field).lower() for field in each.fields})
    return found


def _of_order_alone(compare: Compare, rules: Rules) -> list[Difference]:
    """The parts that would be alike if the order of their lists did not count, each with the lists that matter."""
    found = []
    differences = compare(rules)
    lists = [field for each in differences for field in lists_in([*each.found, *each.wanted], each.part)]
    if not lists:
        return []
    least = len(compare(rules.shuffling(*lists)))
    for field in reversed(lists):
        others = [other for other in lists if other != field]
        if len(compare(rules.shuffling(*others))) <= least:
            lists = others
    for each in differences:
        if each.kind != "time" and (paths := tuple(path for part, path in lists if part == each.part)):
            found.append(replace(each, kind="order", paths=paths))
    return found


def _narrowed(compare: Compare, rules: Rules) -> list[Difference]:
    """One wrong id changes what all ids around it join. The fault is in a field without which they would be alike."""
    differences, narrowed = compare(rules), []
    for each in differences if all(each.kind == "links" for each in differences) else ():
        if paths := tuple(path for path in each.paths if not compare(rules.hiding((each.part, path)))):
            narrowed.append(replace(each, paths=paths))
    return narrowed or differences
