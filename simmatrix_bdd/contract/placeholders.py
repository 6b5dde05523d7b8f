"""Placeholders in variables, commands and payloads: sandboxed Jinja, where an unknown name is an error."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError, Undefined, meta, nodes

from .sandbox import JINJA

PLACES = ("python", "contract_dir", "env", "window", "case_dir", "db_path", "db_url", "db")
AGENT = (*PLACES, "nats_url", "llm_url", "ca_file", "agent", "instance", "host", "port", "address", "stub", "stub_tls")
PAYLOAD = (*AGENT, "id", "seq", "now")
SIGNAL = (*PAYLOAD, "files", "earlier")
STAND_IN = (*PAYLOAD, "input")
STUB = ("contract_dir", "env", "id", "seq", "now", "input")

_LONE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class PlaceholderError(Exception):
    pass


def names_in(text: str) -> set[str]:
    try:
        return meta.find_undeclared_variables(JINJA.parse(text))
    except (TemplateError, RecursionError, ValueError) as error:
        raise PlaceholderError(f'"{text}" is not a valid template: {error}') from None


@lru_cache(maxsize=4096)
def _uses(text: str) -> dict[str, set[str]]:
    try:
        found: dict[str, set[str]] = {name: set() for name in names_in(text)}
    except PlaceholderError:  # the check of that template says so
        return {}
    for node in JINJA.parse(text).find_all((nodes.Getattr, nodes.Getitem)):
        match node:
            case nodes.Getattr(node=nodes.Name(name=name), attr=member) if name in found:
                found[name].add(member)
            case nodes.Getitem(node=nodes.Name(name=name), arg=nodes.Const(value=member)) if name in found:
                found[name].add(str(member))
    return found


def used_in(texts: Iterable[str]) -> dict[str, set[str]]:
    """The placeholders of these templates, each with the members that are asked of it, as `bank` is of `stub`."""
    found: dict[str, set[str]] = {}
    for text in texts:
        for name, members in _uses(text).items() if "{" in text else ():
            found.setdefault(name, set()).update(members)
    return found


def paths_in(texts: Iterable[str]) -> set[tuple[str, ...]]:
    """Each placeholder with its chain of members, such as `("db", "orders", "url")`, unless a member is computed."""
    valid = (text for text in texts if "{" in text and _uses(text))
    return {path for text in valid for path in _paths_of(text)}


@lru_cache(maxsize=4096)
def _paths_of(text: str) -> list[tuple[str, ...]]:
    return list(_paths(JINJA.parse(text), ()))


def _paths(node: nodes.Node, after: tuple[str, ...] | None) -> Iterator[tuple[str, ...]]:
    match node:
        case nodes.Name(name=name) if after is not None:
            yield (name, *after)
        case nodes.Getattr(node=inner, attr=member) | nodes.Getitem(node=inner, arg=nodes.Const(value=member)):
            yield from _paths(inner, None if after is None else (str(member), *after))
        case nodes.Getitem(node=inner, arg=computed):
            yield from _paths(inner, None)
            yield from _paths(computed, ())
        case _:
            for child in node.iter_child_nodes():
                yield from _paths(child, ())


@lru_cache(maxsize=4096)
def check_cost(text: str) -> None:
    """Refuses a valid template with an absurd power, repeat or range that needs no value. Other mistakes can wait."""
    for part in JINJA.parse(text).find_all((nodes.Pow, nodes.Mul, nodes.Call)) if "{" in text else ():
        if all(name.name == "range" for name in part.find_all(nodes.Name)):
            try:
                JINJA.from_string(nodes.Template([nodes.ExprStmt(part)])).render()
            except OverflowError as error:
                raise _unfilled(text, error) from None
            except Exception:  # the filling may never come to this part
                continue


@lru_cache(maxsize=4096)
def _compiled(text: str, typed: bool) -> Callable[[Mapping[str, Any]], Any]:
    if "{" not in text:
        return lambda _: text
    lone = _LONE.fullmatch(text)
    if lone and (name := lone[1].strip()) in STAND_IN:
        return (lambda values: values[name]) if typed else (lambda values: str(values[name]))
    if lone and typed:
        return JINJA.compile_expression(lone[1].strip("-+"), undefined_to_none=False)
    return JINJA.from_string(text).render


def _evaluate(text: str, values: Mapping[str, Any], typed: bool) -> Any:
    try:
        value = _compiled(text, typed)(values)
        return str(value) if isinstance(value, Undefined) else value
    except Exception as error:
        raise _unfilled(text, error) from None


def _unfilled(text: str, error: Exception) -> PlaceholderError:
    cause = str(error)
    if isinstance(error, KeyError):
        cause = f"{error} has no value here"
    elif isinstance(error, RecursionError):
        cause = "it nests or calls itself too deeply"
    return PlaceholderError(f'cannot fill in "{text}": {cause}')


def fill_text(text: str, values: Mapping[str, Any]) -> str:
    return str(_evaluate(text, values, typed=False))


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill in every string of a payload. A string that is one expression keeps that expression's type."""
    if isinstance(template, dict):
        return {key: fill_json(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    return _evaluate(template, values, typed=True) if isinstance(template, str) else template
