"""Checks that renamed ids join the same rows. An id is known by where it stands, and by the ids beside it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ...history.end_state import Part
from .lines import Line

_ROUNDS = 3
_NAMED_SIGNAL = re.compile(r"<signal \d+>")


def linked(parts: Mapping[Part, list[Line]], *, by_values: bool) -> dict[Part, Counter[int]]:
    """The rows that came, each with what its ids stand for.

    Without `by_values`, an id is told by the signals in its rows alone, so that a value which differs spoils no link.
    """
    rows = [(part, line, line.ids) for part, lines in parts.items() for line in lines if line.times > 0 and line.ids]
    anchors = [line.text if by_values else tuple(_NAMED_SIGNAL.findall(line.text)) for _, line, _ in rows]
    names: dict[str, int] = defaultdict(int)
    for _ in range(_ROUNDS):
        places: dict[str, set[int]] = defaultdict(set)
        for (part, _, ids), anchor in zip(rows, anchors, strict=True):
            row = hash((part, anchor, _named(ids, names)))
            for path, identity in ids:
                places[identity].add(hash((path, row)))
        names = {identity: hash(frozenset(found)) for identity, found in places.items()}
    found: dict[Part, Counter[int]] = defaultdict(Counter)
    for part, line, ids in rows:
        found[part][hash((line.text, _named(ids, names)))] += line.times
    for part, lines in parts.items():  # equal rows may hold one id, or one each
        distinct = {identity for line in lines if line.times > 0 for _, identity in line.ids}
        found[part][0] = len(distinct)
    return found


def _named(ids: Iterable[tuple[str, str]], names: Mapping[str, int]) -> tuple[tuple[str, int], ...]:
    return tuple(sorted((path, names[identity]) for path, identity in ids))
