"""Fields that hold the numbers which JetStream gives to messages, as an inbox keeps them.

Those follow from the order of all that a stream took, copies included, and say nothing about the fleet.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...history.end_state import EndState, Part
from ...history.ids import drawn_ids_in
from .row_kinds import fields_of
from .rules import Field, Rules

_NAMED_SO = re.compile(r"stream|offset|sseq|(?<![a-z])(?:js|nats)(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"\D*(\d{1,18})")


class _Value(NamedTuple):
    number: int
    ids: frozenset[str]
    """Those in its row."""


def stream_number_fields(found: EndState, wanted: EndState, rules: Rules) -> Iterator[Field]:
    """In both runs, each value is the number of a message that its row is about."""
    may_shift = rules.signals_overlap or rules.follows_an_error
    for part in found.changes.keys() & wanted.changes.keys() if wanted.stream_ids else ():
        ours, theirs = _values(found, part), _values(wanted, part)
        for path in ours.keys() & theirs.keys():
            is_shown = _NAMED_SO.search(path) or (may_shift and _tell_signals_apart(theirs[path], rules))
            if is_shown and _fit(ours[path], found) and _fit(theirs[path], wanted):
                yield part, path


def _values(state: EndState, part: Part) -> dict[str, list[_Value]]:
    in_messages = frozenset().union(*state.stream_ids.values())
    values = defaultdict(list)
    for cells in +state.changes[part]:
        ids = drawn_ids_in(repr(cells)) & in_messages
        for path, value in fields_of(dict(cells)):
            values[path].append(_Value(_number_in(value), ids))
    return values


def _number_in(value: Any) -> int:
    """Also in a key such as ORDERS:7. 0, which no message has, if there is none."""
    found = _NUMBER.fullmatch(str(value))
    return int(found[1]) if found else 0


def _fit(values: list[_Value], state: EndState) -> bool:
    return all(number in state.stream_ids and (not ids or ids & state.stream_ids[number]) for number, ids in values)


def _tell_signals_apart(values: list[_Value], rules: Rules) -> bool:
    """A count or a quantity is a small number too, but it is not another for each signal."""
    numbers = {value.number for value in values}
    if any(value.ids for value in values):
        return len(numbers) > 1 and len({value.ids for value in values}) > 1
    return len(numbers) == len(values) > 1 and not set(map(str, numbers)) <= rules.given_values
