"""YAML with a comment on each guess."""

from collections.abc import Iterable
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

Entry = tuple[str, Any, str]
"""A key, its value, and why that is a guess. What was plainly seen has no reason."""

FALSE = object()
"""The value of an entry that has to be written as `false`. Any other that is false or empty is left out."""


def _quoted(value: Any) -> Any:
    return DoubleQuotedScalarString(value) if isinstance(value, str) and value.startswith("{{") else value


def inline(value: list[str] | dict[str, Any]) -> Any:
    """On one line."""
    written = (
        CommentedSeq(value) if isinstance(value, list) else CommentedMap({k: _quoted(v) for k, v in value.items()})
    )
    written.fa.set_flow_style()
    return written


def listed(items: Iterable[Any]) -> Any:
    """One item stands bare, and mappings get a line each."""
    found = list(items)
    if len(found) == 1:
        return found[0]
    return inline(found) if all(isinstance(item, str) for item in found) else found


def mapping(entries: Iterable[Entry], written: Any = None) -> CommentedMap:
    """A new mapping, since the user's may be shared through an alias: the entries, and then what was written."""
    written, made = written or CommentedMap(), CommentedMap()
    for key, value, reason in entries:
        if value and written.get(key) is None:
            made[key] = False if value is FALSE else _quoted(value)
            if reason:
                made.yaml_add_eol_comment(f"guess: {reason}", key, column=0)
    for key, value in written.items():
        if key not in made:
            made[key] = value
            if key in written.ca.items:
                made.ca.items[key] = written.ca.items[key]
    return made
