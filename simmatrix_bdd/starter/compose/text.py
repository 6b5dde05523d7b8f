"""Writes a contract's keys as short YAML: a line for each key, and one for each agent."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML

from ...contract.reader import TODO

_ONE_TO_A_LINE = ("agents", "databases")


@dataclass(frozen=True)
class Unknown:
    hint: str


def yaml_lines(keys: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in keys.items():
        start = f"{indent}{_inline(key)}:"
        if isinstance(value, Unknown):
            yield f"{start} {TODO}  # {value.hint}"
        elif _has_unknown(value) or (key in _ONE_TO_A_LINE and not indent):
            yield start
            yield from yaml_lines(value, indent + "  ")
        else:
            yield f"{start} {_inline(value)}"


def _has_unknown(value: Any) -> bool:
    return isinstance(value, Unknown) or (isinstance(value, dict) and any(map(_has_unknown, value.values())))


def _inline(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 1_000_000
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"key": value}, text)  # a scalar alone would be followed by the end of a document
    return text.getvalue().strip().removeprefix("{key: ").removesuffix("}")
