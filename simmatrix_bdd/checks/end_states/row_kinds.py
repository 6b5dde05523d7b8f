"""The kinds of row that come and go between undisturbed runs, such as those of a random sample or of a heartbeat.

A kind is what its rows have in one field. The field is chosen that sets them apart best from the rows that stay.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...history.end_state import Cells, EndState, Part
from .rules import Field, Rules

_WORD_WITH_A_DIGIT = re.compile(r"[^\s:]*\d\S*")
"""What stands before a colon is kept, as in the key `seat:12`."""
_FIRST_WORD = re.compile(r"[A-Za-z_-]+(?=[:/.]|$)")
_FEW_NUMBERS = 3
"""A field with more is no code for a kind."""


def opened(value: Any) -> Any:
    """Bytes as text, and text as the JSON object or list that it holds."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def with_value_by_kind(cells: Cells) -> dict[str, Any]:
    """All keys of Redis share one column. Each first word gets a field in it, so a random token hides no counter."""
    row = dict(cells)
    if tuple(row)[:3] == ("key", "type", "value") and not isinstance(opened(row["value"]), dict):
        word = _FIRST_WORD.match(str(row["key"]))
        row["value"] = {word[0] if word else "other": row["value"]}
    return row


def fields_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each text and number of a row with its path, but for those in lists."""
    value = opened(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields_of(item, f"{path}.{key}" if path else key)
    elif value is not None and not isinstance(value, list):
        yield path, value


def kinds_of(cells: Cells) -> defaultdict[str, str]:
    """The kind of a row by each of its fields. Ids, times and numbers in a text do not make another."""
    kinds = defaultdict[str, str](lambda: "null")
    for path, value in fields_of(dict(cells)):
        kinds[path] = "'" + _WORD_WITH_A_DIGIT.sub("#", value) + "'" if isinstance(value, str) else str(value)
    return kinds


def sporadic_kinds(part: Part, runs: Sequence[EndState], rules: Rules) -> set[tuple[Field, str]]:
    """Empty if no field sets them apart."""
    tables = [[(kinds_of(cells), times) for cells, times in run.changes.get(part, {}).items()] for run in runs]
    counter = runs[0].counters.get(part)
    paths = dict.fromkeys(path for rows in tables for kinds, _ in rows for path in kinds)
    choices = []
    for path in paths:
        if not rules.leaves_out(part, path) and not (counter and counter.column == path):
            counts = [Counter(kinds[path] for kinds, times in rows for _ in range(abs(times))) for rows in tables]
            varying = {kind for count in counts for kind in count if len({each[kind] for each in counts}) > 1}
            if merit := _merit(counts, varying, rules):
                choices.append((merit, {((part, path), kind) for kind in varying}))
    return max(choices, key=lambda choice: choice[0])[1] if choices else set()


def _merit(counts: list[Counter[str]], varying: set[str], rules: Rules) -> tuple[int, ...] | None:
    """Of a field as the one that tells the kinds. Best is a word of the fleet's own, beside which most rows stay."""
    staying = sum(count for kind, count in counts[0].items() if kind not in varying)
    are_texts = all(kind.startswith("'") for kind in varying)
    if not varying or (not are_texts and len(varying) > _FEW_NUMBERS):
        return None
    if not staying and (not are_texts or sum(count.total() for count in counts) < 2):
        return None
    is_own = rules.given_values.isdisjoint(kind.strip("'") for kind in varying)
    return bool(staying), is_own, are_texts, staying, -len(varying), "'#'" not in varying
