"""Keys and value kinds: pydantic's errors in the contract's own words.

A bad value is cut out and a misspelt key is mended, so that the checks of meaning can still run on the rest
and the user sees every mistake at once.
"""

import json
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..keys.fleet import Contract
from ..keys.section import Section
from ..problems import Problem, Where, closest, did_you_mean

_WANTED = {
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "too_short": "at least one item",
}
_STAND_INS = {"version": 1, "fleet": "fleet", "signal": {"subject": "signal"}}


def check_shape(data: Any) -> tuple[Contract | None, list[Problem], list[Where]]:
    """The contract that is left without its mistakes, the mistakes, and the places that were cut out."""
    problems: list[Problem] = []
    cut: list[Where] = []
    renamed: dict[Where, str] = {}
    while True:
        try:
            return Contract.model_validate(data), problems, cut
        except ValidationError as error:
            details = error.errors()
        places: dict[Where, ErrorDetails] = {}
        for detail in details:
            places.setdefault(_place(data, detail), detail)
        mistakes = {where: d for where, d in places.items() if not any(_inside(other, where) for other in places)}
        guesses = {where: _guess(data, where) for where, d in mistakes.items() if d["type"] == "extra_forbidden"}
        mended = {(*where[:-1], guess) for where, guess in guesses.items()}
        for where, detail in mistakes.items():
            if where not in mended and not any(where == gone or _inside(gone, where) for gone in cut):
                typed = tuple(renamed.get(where[: i + 1], part) for i, part in enumerate(where))
                problems.append(Problem(typed, _describe(where, detail)))
        for where in mistakes:
            if where in ((), ("agents",)) and where not in mended:
                return None, problems, cut
            if guess := guesses.get(where):
                parent = _at(data, where[:-1])
                parent[guess] = parent.pop(where[-1])
                renamed[(*where[:-1], guess)] = str(where[-1])
        for where, detail in sorted(mistakes.items(), key=lambda item: [str(part).zfill(9) for part in item[0]])[::-1]:
            if where not in mended and not guesses.get(where):
                cut.append(_cut(data, where, detail))


def _inside(inner: Where, outer: Where) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer


def _at(data: Any, where: Where) -> Any:
    for part in where:
        data = data[part]
    return data


def _place(data: Any, detail: ErrorDetails) -> Where:
    """The error's location without pydantic's own steps (union members, and the list around a bare item)."""
    where: list[str | int] = []
    for part in detail["loc"]:
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            where.append(part)
            data = data[part]  # type: ignore[index]
    if detail["type"] == "missing" and where[-1:] != [detail["loc"][-1]]:
        where.append(detail["loc"][-1])
    return tuple(where)


def _cut(data: Any, where: Where, detail: ErrorDetails) -> Where:
    if len(where) == 1 and where[0] in _STAND_INS:
        data[where[0]] = _STAND_INS[str(where[0])]
        return where
    if detail["type"] == "missing":
        return _cut(data, where[:-1], {**detail, "type": "incomplete"})
    try:
        del _at(data, where[:-1])[where[-1]]
    except LookupError:  # its parent went first
        return where
    return where


def sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def _keys(where: Where) -> list[str]:
    """The keys that the mapping at `where` may have."""
    section: type[Section] = Contract
    parts = [part for part in where if isinstance(part, str)]
    while parts:
        annotation = section.model_fields[parts.pop(0)].annotation
        if getattr(annotation, "__origin__", None) is dict:
            del parts[:1]
        section = next(sections_in(annotation))
    return [field.alias or name for name, field in section.model_fields.items()]


def _guess(data: Any, where: Where) -> str | None:
    guess = closest(str(where[-1]), _keys(where[:-1]))
    return None if guess in _at(data, where[:-1]) else guess


def _describe(where: Where, detail: ErrorDetails) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind == "missing":
        return "this key is required"
    if kind == "extra_forbidden":
        return f'unknown key "{where[-1]}"; {did_you_mean(str(where[-1]), _keys(where[:-1]))}'
    shown = json.dumps(detail["input"], ensure_ascii=False, default=str)
    shown = shown if len(shown) <= 80 else shown[:77] + "..."
    if kind == "literal_error":
        choices = str(context["expected"]).replace("'", "")
        if detail["input"] == choices:
            return f"got {shown}, wanted {choices} without quotes"
        guess = closest(str(detail["input"]), choices.replace(" or", ",").split(", "))
        return f"got {shown}, wanted {choices}" + (f'; did you mean "{guess}"?' if guess else "")
    if kind == "less_than_equal":
        return f"got {shown}, wanted at most the limit of {context['le']}"
    if kind == "greater_than_equal":
        return f"got {shown}, wanted at least {context['ge']}"
    return f"got {shown}, wanted {context.get('error') or _WANTED.get(kind) or detail['msg']}"
