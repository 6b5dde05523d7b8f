"""Placeholders in variables, commands and payloads: sandboxed Jinja, where an unknown name is an error."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateError, Undefined, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

PLACES = ("python", "contract_dir", "env", "window", "case_dir", "db_path", "db_url")
AGENT = (*PLACES, "nats_url", "llm_url", "agent", "instance", "host")
PAYLOAD = (*AGENT, "id", "seq", "now")
STAND_IN = (*PAYLOAD, "input")

_LONE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class PlaceholderError(Exception):
    pass


class _KeysFirst(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`input.items` is the key. Of a mapping's methods only `get` stays, for defaults."""
        if isinstance(obj, Mapping):
            if attribute in obj:
                return obj[attribute]
            if attribute != "get":
                return self.undefined(f'"{attribute}" is not set')
        return super().getattr(obj, attribute)


_JINJA = _KeysFirst(undefined=StrictUndefined, keep_trailing_newline=True)


def names_in(text: str) -> set[str]:
    try:
        return meta.find_undeclared_variables(_JINJA.parse(text))
    except (TemplateError, RecursionError) as error:
        raise PlaceholderError(f'"{text}" is not a valid template: {error}') from None


@lru_cache(maxsize=4096)
def _compiled(text: str, typed: bool) -> Callable[[Mapping[str, Any]], Any]:
    if "{" not in text:
        return lambda _: text
    lone = _LONE.fullmatch(text)
    if lone and (name := lone[1].strip()) in STAND_IN:
        return (lambda values: values[name]) if typed else (lambda values: str(values[name]))
    if lone and typed:
        return _JINJA.compile_expression(lone[1].strip("-+"), undefined_to_none=False)
    return _JINJA.from_string(text).render


def _evaluate(text: str, values: Mapping[str, Any], typed: bool) -> Any:
    try:
        value = _compiled(text, typed)(values)
        return str(value) if isinstance(value, Undefined) else value
    except Exception as error:
        cause = f"{error} has no value here" if isinstance(error, KeyError) else error
        raise PlaceholderError(f'cannot fill in "{text}": {cause}') from None


def fill_text(text: str, values: Mapping[str, Any]) -> str:
    return str(_evaluate(text, values, typed=False))


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill in every string of a payload. A string that is one expression keeps that expression's type."""
    if isinstance(template, dict):
        return {key: fill_json(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    return _evaluate(template, values, typed=True) if isinstance(template, str) else template
