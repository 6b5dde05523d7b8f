"""The settings of a comparison: what it leaves out, and what it matches by renaming."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ...contract import Contract
from ...contract.payloads import leaves
from ...history.end_state import Part

Field = tuple[Part, str]
"""A column, or a dotted path into the JSON that it holds. The empty path is the whole part."""


@dataclass(frozen=True)
class Rules:
    ignored: frozenset[str]
    """The contract's `state.ignore`, in lower case."""
    unordered: frozenset[str]
    """Its `state.unordered`, likewise."""
    given_keys: frozenset[str]
    """The keys of the signals' payloads. What has such a name is given to the fleet, and not counted up by it."""
    given_values: frozenset[str]
    hidden: frozenset[Field] = frozenset()
    drawn: frozenset[Field] = frozenset()
    """Their values are ids, though they do not look it."""
    dated: frozenset[Field] = frozenset()
    """They hold times that follow the clock from afar."""
    jitter: frozenset[tuple[Field, float]] = frozenset()
    """Times that lie nearer to their cause in one undisturbed run than in another, with by how many seconds."""
    shuffled: frozenset[Field] = frozenset()
    """Lists whose order is not compared, although the contract does not name them."""
    sporadic: frozenset[tuple[Field, str]] = frozenset()
    """The kinds of row that come and go, each as a field and what they have there."""
    blurred: frozenset[tuple[Field, int]] = frozenset()
    """Words of a text that are not compared, by their place."""
    left_behind: frozenset[tuple[Field, str]] = frozenset()
    """What a default or a migration puts where only the new version writes, in rows of the previous one."""
    counted: frozenset[int] = frozenset()
    """Numbers that counters gave out, where it is not known which counter a field means."""
    struck: frozenset[int] = frozenset()
    """The numbers of the signals that were waiting for their answer when the trouble struck."""
    flags: frozenset[Field] = frozenset()
    """They look like serial numbers, but more signals have not been seen to give them more values."""
    signals_overlap: bool = False
    """The work on one signal began before that on another had ended."""
    follows_an_error: bool = False
    """A try that failed may have used up a number of a store, and a second publish one of JetStream's."""
    in_any_order: bool = False
    """Any of the signals may have come first."""
    only_order_differs: bool = False
    """Each part is as after some order of them, so numbers that have changed places are not the payloads'."""
    signals_are_alike: bool = False
    """They are too many to run each order, so their ids are renamed too."""
    joins_tables: bool = True
    """One renaming has to fit all tables."""

    @classmethod
    @lru_cache(maxsize=32)
    def of(cls, contract: Contract) -> "Rules":
        payloads = [signal.payload for signal in contract.all_signals.values()]
        return cls(
            frozenset(entry.lower() for entry in contract.state.ignore),
            frozenset(entry.lower() for entry in contract.state.unordered),
            frozenset(words_of(key) for payload in payloads for key in _constant_keys(payload)),
            frozenset(value for payload in payloads for value in leaves(payload)),
        )

    def hiding(self, *fields: Field) -> "Rules":
        return replace(self, hidden=self.hidden | set(fields))

    def shuffling(self, *fields: Field) -> "Rules":
        return replace(self, shuffled=self.shuffled | set(fields))

    def keeps_order(self, field: Field) -> bool:
        """An entry of `state.unordered` covers all lists below it."""
        is_named = any(f"{name}.".startswith(f"{entry}.") for name in spellings(field) for entry in self.unordered)
        return not is_named and field not in self.shuffled

    def leaves_out(self, part: Part, path: str = "") -> bool:
        return (part, path) in self.hidden or not self.ignored.isdisjoint(spellings((part, path)))


def entry_for(field: Field) -> str:
    """As `state.ignore` would name it."""
    part, path = field
    return ".".join(filter(None, (part.name, path)))


@lru_cache(maxsize=4096)
def spellings(field: Field) -> tuple[str, str]:
    """A table may be named with its store."""
    entry = entry_for(field).lower()
    return entry, f"{field[0].store.lower()}.{entry}"


@lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """invoiceId and invoice_id are one name."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _constant_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if "{{" not in str(item):
                yield key
            yield from _constant_keys(item)
    elif isinstance(value, list):
        for item in value:
            yield from _constant_keys(item)
