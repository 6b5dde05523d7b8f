"""Values at which programs often go wrong, the likeliest first. Each is tried wherever the schema allows it."""

from collections.abc import Iterator
from typing import Any

_TEXTS = (
    *("Zoë Müller", "J. R.", "a.b", "O'Brien", "Ann Lee", "*", ">", "%", "a_b", "", " ", " a ", "A", "a", "李", "🙂"),
    *(
        'a"b',
        "a/b",
        "a\\b",
        "a,b",
        "a:b",
        "a|b",
        "a\nb",
        "a+b&c=d?#",
        "<b>",
        "{0}",
        "%s",
        "ß",
        "e\u0301",
        "007",
        "null",
    ),
)
_NUMBERS = (19.99, 0.29, 1.1, 4.35, 0.07, 33.33, 1.005, 0.5, 2.5, 0, 1, 2, 3, 7, 10, 100, 1000, -1, 2**31, 2**53 + 1)
_STEPS = (0, 1, 0.01)


def edges_like(value: Any, schemas: list[dict[str, Any]]) -> Iterator[Any]:
    """`value` with one part of it at an edge. `schemas` are the field's and all within it, whose bounds are edges."""
    if isinstance(value, bool):
        yield from (True, False)
    elif isinstance(value, str):
        yield from _TEXTS
        for length in _given(schemas, "minLength", "maxLength"):
            yield from (letter * min(length, 10_000) for letter in "xé")
    elif isinstance(value, int | float):
        yield from _NUMBERS[:3]
        for bound in _given(schemas, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
            yield from (round(bound + sign * step, 9) for step in _STEPS for sign in (1, -1))
        yield from _NUMBERS[3:]
    elif isinstance(value, list):
        yield from ([], value[:1], value[:1] * 2, value[::-1])
        yield from ((value * length)[:length] for length in _given(schemas, "maxItems") if length <= 1000)
        yield from ([edge, *value[1:]] for first in value[:1] for edge in edges_like(first, schemas))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: edge} for edge in edges_like(item, schemas))


def _given(schemas: list[dict[str, Any]], *keywords: str) -> list[Any]:
    return [schema[keyword] for schema in schemas for keyword in keywords if keyword in schema]
