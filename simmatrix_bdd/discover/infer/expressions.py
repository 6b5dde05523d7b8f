"""What differs between signals, as an expression: over their payloads where one value fits, else over their names."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from ...contract import Contract
from .rules import BySignal

_PLAIN_TEXT = re.compile(r"[\w .@:/+-]*", re.ASCII)


def count_of(contract: Contract, counts: BySignal) -> int | str:
    distinct = set(counts.values())
    if distinct <= {0} or distinct == {1}:
        return max(distinct, default=0)
    for path, values in _shared_values(contract, counts):
        if all(isinstance(value, list) and len(value) == counts[name] for name, value in values.items()):
            return f"{{{{ {path} | length }}}}"
    if len(distinct) == 1:
        return distinct.pop()
    for path, values in _shared_values(contract, counts):
        if all(type(value) is int and value == counts[name] for name, value in values.items()):
            return f"{{{{ {path} }}}}"
    (_, usual), *others = sorted(counts.items())
    branches = [f"{count} if name == '{name}' else " for name, count in others if count != usual]
    return f"{{{{ {''.join(branches)}{usual} }}}}"


def condition(contract: Contract, holds: Collection[str], among: Collection[str]) -> str | None:
    """True of the signals in `holds`, and false of the others in `among`. `None` if there are no others."""
    fails = set(among) - set(holds)
    if not fails:
        return None
    is_negated = "" in holds  # a signal that is added later is taken to be like the usual one
    special = sorted(fails if is_negated else holds)
    tests = [
        (path, literal)
        for path, values in _shared_values(contract, {*holds, *among})
        if (literal := _literal(values[special[0]]))
        and all((value == values[special[0]]) == (name in special) for name, value in values.items())
    ]
    if len(tests) != 1 and len(special) > 1:
        return f"{{{{ name {'not in' if is_negated else 'in'} {special!r} }}}}"
    path, literal = tests[0] if len(tests) == 1 else ("name", repr(special[0]))
    return f"{{{{ {path} {'!=' if is_negated else '=='} {literal} }}}}"


def _literal(value: Any) -> str | None:
    if isinstance(value, str):
        return repr(value) if _PLAIN_TEXT.fullmatch(value) else None
    return json.dumps(value) if isinstance(value, int | float) else None


def _shared_values(contract: Contract, names: Collection[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The paths that every signal's payload has, so that none makes the expression fail, with these signals' values."""
    found = {name or "": dict(_paths("signal", signal.payload)) for name, signal in contract.all_signals.items()}
    for path in found[""]:
        if all(
            path in own and isinstance(own[path], list) == isinstance(found[""][path], list) for own in found.values()
        ):
            yield path, {name: found[name][path] for name in names}


def _paths(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield path, value
        return
    for key, inner in value.items():
        if key.isidentifier() and not key.startswith("_"):
            yield from _paths(f"{path}.{key}", inner)
        elif _PLAIN_TEXT.fullmatch(key):
            yield from _paths(f"{path}[{key!r}]", inner)
