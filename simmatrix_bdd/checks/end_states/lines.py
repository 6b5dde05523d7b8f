"""The rows of an end state as they are compared: JSON opened, times set aside, and ids marked for renaming."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from typing import Any

from ...history.end_state import ANSWERS, Cells, EndState, Part
from ..normaliser import DAY, MARKED, Normaliser, as_seconds, blanked, marked, numbers_in
from .row_kinds import kinds_of, opened, with_value_by_kind
from .rules import Field, Rules, words_of
from .times import Stamp, seconds_in, stamp_of

_SIGNAL = re.compile("[<\ue000]signal (\\d+)[>\ue001]")
_ID_ENDING = re.compile(r"(?:^|_)(?:ids?|no|nr|num|number|ref|seq)$")
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)|'\D*(\d+)'|'(-?\d+\.\d+)'")
_COUNTED, _BLURRED = "<number>", "<word>"
_FARTHEST_DAYS = 36_525
_SHORTEST_ID = 26


@dataclass(frozen=True)
class Line:
    text: str
    """All ids look alike in it."""
    leaves: tuple[tuple[str, str], ...]
    """Each path with a value. Ids are marked."""
    times: int
    """Negative for a row that went."""
    cells: Cells
    ids: tuple[tuple[str, str], ...]
    """Each with its place: its path, and its index in every list whose order counts."""
    stamps: tuple[tuple[str, Stamp], ...]
    """The times that were taken out of the text, each with its path."""
    lists: tuple[str, ...]
    """The paths of those with several items."""

    @property
    def signals(self) -> frozenset[int]:
        """The numbers of those whose `id` or `seq` it holds."""
        return frozenset(int(number) for _, value in self.leaves for number in _SIGNAL.findall(value))

    @cached_property
    def numbers(self) -> dict[str, Decimal]:
        """By path, also those in a text such as "INV-7"."""
        matches = ((path, _NUMBER.fullmatch(value)) for path, value in self.leaves)
        return {path: Decimal(found[found.lastindex or 0]) for path, found in matches if found}


def tally(lines: Iterable[Line]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for line in lines:
        counts[line.text] += line.times
    return {text: count for text, count in counts.items() if count}


def values_by_path(lines: Iterable[Line]) -> dict[str, dict[str, int]]:
    values: dict[str, Counter[str]] = {}
    for line in lines:
        for path, value in line.leaves:
            values.setdefault(path, Counter())[blanked(value)] += line.times
    return {path: {value: n for value, n in counts.items() if n} for path, counts in values.items()}


def differing_paths(one: Iterable[Line], other: Iterable[Line]) -> list[str]:
    ours, theirs = values_by_path(one), values_by_path(other)
    return [path for path in {**ours, **theirs} if ours.get(path, {}) != theirs.get(path, {})]


@lru_cache(maxsize=32)
def _already_read(state: EndState, rules: Rules) -> dict[Part, list[Line]]:
    """One comparison reads a state several times, and an undisturbed one serves many comparisons."""
    return {}


class LineReader:
    def __init__(self, state: EndState, rules: Rules) -> None:
        self._state, self._rules = state, rules
        self._read = _already_read(state, rules)
        self._keys: dict[Part, set[Any]] = {}
        names = "|".join(map(re.escape, state.instances))
        self._instances = re.compile(rf"(?<![\w-])(?:{names})(?!\w)") if names else None
        self._leaves: list[tuple[str, str]] = []
        self._ids: list[tuple[str, str]] = []
        self._times: list[tuple[str, float]] = []
        self._lists: list[str] = []

    def all(self) -> dict[Part, list[Line]]:
        return {part: self.of(part) for part in self._state.changes if not self._rules.leaves_out(part)}

    def of(self, part: Part) -> list[Line]:
        if part not in self._read:
            rows = self._state.changes.get(part, {}).items()
            lines = [self._line(part, cells, times) for cells, times in rows if not self._is_excused(part, cells)]
            self._read[part] = _without_repeats(part, lines) if part.kind in ("messages", "deliveries") else lines
        return list(self._read[part])

    def _is_excused(self, part: Part, cells: Cells) -> bool:
        if part == ANSWERS and self._state.signal_ids[dict(cells)["id"]] in self._rules.struck:
            return True
        sporadic = [(path, kind) for (own, path), kind in self._rules.sporadic if own == part]
        return any(kinds_of(cells)[path] == kind for path, kind in sporadic)

    def _line(self, part: Part, cells: Cells, times: int) -> Line:
        self._leaves, self._ids, self._times, self._lists = [], [], [], []
        text = self._value(part, "", with_value_by_kind(cells), "")
        seen = self._state.first_seen.get((part, cells), self._state.ended)
        stamps = tuple((path, stamp_of(seconds, self._state.began, seen)) for path, seconds in self._times)
        return Line(text, tuple(self._leaves), times, cells, tuple(self._ids), stamps, tuple(self._lists))

    def _value(self, part: Part, path: str, value: Any, indexes: str) -> str:
        value = opened(value)
        if isinstance(value, dict):
            return "{" + ", ".join(sorted(self._members(part, path, value, indexes))) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self._items(part, path, value, indexes)) + "]"
        leaf = self._leaf((part, path), value)
        # Renumbering keeps apart what was apart, so two rows cannot end up with one number.
        if _COUNTED in leaf and _BLURRED not in leaf:
            leaf += _marked(f"counted in {part.title} {path}", hash(_numbers_in(value, self._rules.counted)))
        self._leaves.append((path, leaf))
        if not (ids := MARKED.findall(leaf)):
            return leaf
        self._ids += [(path + indexes, identity) for identity in ids]
        return blanked(leaf)

    def _items(self, part: Part, path: str, items: list[Any], indexes: str) -> list[str]:
        if len(items) > 1:
            self._lists.append(path)
        if not self._rules.keeps_order((part, path)):
            return sorted(self._value(part, path, item, indexes) for item in items)
        return [self._value(part, path, item, f"{indexes}[{index}]") for index, item in enumerate(items)]

    def _members(self, part: Part, path: str, mapping: dict[str, Any], indexes: str) -> Iterator[str]:
        for key, value in mapping.items():
            name = blanked(self._text((part, path), key)) if path else key
            inner = f"{path}.{name}" if path else name
            if not self._rules.leaves_out(part, inner):
                yield f"{name}={self._value(part, inner, value, indexes)}"

    def _leaf(self, field: Field, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return json.dumps(value)
        if field in self._rules.drawn:
            return _marked("drawn", value)
        if isinstance(value, str) and not re.fullmatch(r"[1-9]\d{0,17}", value, re.ASCII):
            return self._blurred(field, "'" + self._text(field, value) + "'")
        number = int(value) if isinstance(value, str) else value
        if replaced := self._seq_or_time(field, float(number) if isinstance(number, Decimal) else number):
            return replaced
        if isinstance(number, int) and (counter := self._counter_behind(field, number)):
            return _marked(counter, number)
        if number in self._rules.counted and self._may_be_counted(field):
            return _COUNTED
        return _spelled(number)

    def _text(self, field: Field, text: str) -> str:
        if text.isalpha() and len(text) < _SHORTEST_ID:  # most keys, and many values
            return text
        if self._instances:
            text = self._instances.sub(lambda found: self._state.instances[found[0]], text)
        return Normaliser(self._id, partial(self._written_time, field), partial(self._number, field))(text)

    def _blurred(self, field: Field, text: str) -> str:
        places = {place for each, place in self._rules.blurred if each == field}
        if not places:
            return text
        return " ".join(_BLURRED if place in places else word for place, word in enumerate(blanked(text).split()))

    def _id(self, identity: str) -> str:
        if identity in self._state.signal_ids:
            return self._of_signal(self._state.signal_ids[identity])
        return identity if identity in self._state.old_ids else _marked("drawn", identity)

    def _written_time(self, field: Field, text: str) -> str | None:
        is_given = any(text[11:19] in value and text[:10] in value for value in self._rules.given_values)
        return None if is_given else self._time(field, seconds_in(text))

    def _number(self, field: Field, number: float) -> str | None:
        return self._seq_or_time(field, number) or (_COUNTED if number in self._rules.counted else None)

    def _of_signal(self, number: int) -> str:
        return _marked("signal", number) if self._rules.signals_are_alike else f"<signal {number}>"

    def _seq_or_time(self, field: Field, number: float) -> str | None:
        if number in self._state.seqs:
            return self._of_signal(self._state.seqs[int(number)])
        if number < 1e9 or str(number).removesuffix(".0") in self._rules.given_values:
            return None
        return next(filter(None, (self._time(field, seconds) for seconds in as_seconds(number))), None)

    def _time(self, field: Field, seconds: float) -> str | None:
        days = min(abs(seconds - clock) for clock in self._state.ended) / DAY
        if days > (_FARTHEST_DAYS if field in self._rules.dated else 1):
            return None
        self._times.append((field[1], seconds))
        return "<time>"

    def _counter_behind(self, field: Field, number: int) -> str | None:
        """The table that gave this number out during the run, going by keys and by names."""
        part, path = field
        name = words_of(path.rpartition(".")[2])
        stem = _ID_ENDING.sub("", name)
        own = self._state.counters.get(part)
        for table, (column, floor) in self._state.counters.items():
            if (table, column) == field or self._state.references.get(field) == table.name:
                given = self._rules.given_values if name in self._rules.given_keys else frozenset()
                is_given = bool(given) and {str(key) for key in self._keys_of(table)} <= given
                return table.name if number > floor and not is_given else None
            if not stem or name in self._rules.given_keys or (own and own.column == path):
                continue
            is_named_so = words_of(table.name) in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
            if is_named_so and stem == name:  # `order` may hold an id; `orders` is a count, and `balance` an amount
                is_named_so = not name.endswith("s") and number in self._keys_of(table)
            if is_named_so or name == words_of(column):
                return table.name if number > floor else None
        return None

    def _keys_of(self, table: Part) -> set[Any]:
        """Those of the rows that came."""
        if table not in self._keys:
            column, rows = self._state.counters[table].column, self._state.changes.get(table, Counter())
            self._keys[table] = {dict(cells).get(column) for cells, times in rows.items() if times > 0}
        return self._keys[table]

    def _may_be_counted(self, field: Field) -> bool:
        name = words_of(field[1].rpartition(".")[2])
        is_sent_on = self._rules.follows_an_error and field[0].kind != "table"
        return bool(_ID_ENDING.search(name) or is_sent_on) and name not in self._rules.given_keys


def _marked(kind: str, value: object) -> str:
    return marked(f"{kind} {value}")


def _numbers_in(value: object, among: frozenset[int]) -> tuple[float, ...]:
    return tuple(number for number in numbers_in(str(value)) if number in among)


def _spelled(number: int | float | Decimal) -> str:
    """A float is rounded, since a sum depends on the order of its terms. Even a large one keeps its cents."""
    if isinstance(number, float):
        digits = 12 if abs(number) < 1e8 else 15
        return f"{round(number, 12) + 0.0:.{digits}g}"
    return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")


def _without_repeats(part: Part, lines: list[Line]) -> list[Line]:
    """The same message again is no other message. A sink may know it by something else than the ids drawn for it."""
    distinct: dict[object, Line] = {}
    for line in lines:
        ids = [pair for pair in line.ids if part.kind == "messages" or pair[1].startswith("signal ")]
        key = line.text, *sorted(ids)
        earlier = distinct[key].stamps if key in distinct else ()
        distinct[key] = replace(line, stamps=(*earlier, *line.stamps))
    return list(distinct.values())
