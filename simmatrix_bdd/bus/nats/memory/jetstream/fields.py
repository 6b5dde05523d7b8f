"""Reads the JSON of a request as strictly as a server does, and refuses each field that is not modelled."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from .base import ApiError, Json, Unsupported, without_empty

Kind = Callable[[Any], bool]
"""Whether a value is of the field's type."""
_EMPTY = "(empty)"
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def invalid_json() -> ApiError:
    return ApiError(400, 10025, "invalid JSON")


def parse(payload: bytes) -> Json:
    try:
        body = json.loads(payload or b"{}")
    except ValueError:
        raise invalid_json() from None
    if not isinstance(body, dict):
        raise invalid_json()
    return body


def read(body: Json, kinds: Mapping[str, Kind], label: str) -> Json:
    """The fields that are set: to a server, zero and absent are the same. `label` has a {} for a field's name."""
    for name, value in body.items():
        kind = kinds.get(name)
        if kind and (value is not None or isinstance(kind, OneOf)) and not kind(value):
            raise invalid_json()
    for name, value in body.items():
        if name not in kinds and _is_set(value):
            raise Unsupported(label.format(name))
    return without_empty({name: value for name, value in body.items() if name in kinds})


def note_empty(body: Json, *names: str) -> Json:
    """When a server compares settings, an empty list or map differs from none, although it shows neither."""
    return {_EMPTY: [name for name in names if body.get(name) in ([], {})]}


def shown(config: Json) -> Json:
    return {name: value for name, value in config.items() if name != _EMPTY}


def _is_set(value: Any) -> bool:
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)


def text(value: Any) -> bool:
    return isinstance(value, str)


def flag(value: Any) -> bool:
    return isinstance(value, bool)


def integer(value: Any) -> bool:
    """Not 5.0, which a client sends that forgets to round a duration."""
    return type(value) is int and -(2**63) <= value < 2**63


def small_integer(value: Any) -> bool:
    return integer(value) and -(2**31) <= value < 2**31


def unsigned(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**64


def moment(value: Any) -> bool:
    try:
        return bool(_RFC_3339.fullmatch(value) and datetime.fromisoformat(value))
    except (TypeError, ValueError):
        return False


def nested(value: Any) -> bool:
    return isinstance(value, dict)


def labels(value: Any) -> bool:
    return nested(value) and all(map(text, value.values()))


class OneOf:
    """Unlike other fields, such a one may not be null."""

    def __init__(self, *words: str, in_any_case: bool = False) -> None:
        self._words, self._in_any_case = words, in_any_case

    def __call__(self, value: Any) -> bool:
        return text(value) and (value.lower() if self._in_any_case else value) in self._words


def list_of(kind: Kind) -> Kind:
    return lambda value: isinstance(value, list) and all(map(kind, value))
