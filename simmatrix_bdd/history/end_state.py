"""The end state of a run: what it changed in every table, at the stubs, and for those who ask or listen."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from .tables import Contents, Place, Table, plain
from .timeline import Timeline

Cells = tuple[tuple[str, Any], ...]
"""A row, as columns with their values."""


class Part(NamedTuple):
    """A table, the calls of a stub, the messages on a subject, or the answers to the signals."""

    kind: Literal["table", "calls", "messages", "deliveries", "answers"]
    """`messages` are for nobody in the fleet, and `deliveries` for a sink."""
    name: str
    store: str = ""

    @classmethod
    def of(cls, place: Place) -> "Part":
        return cls("table", place.name, place.store)

    @property
    def title(self) -> str:
        titles = {"table": "{}", "calls": "calls to {}", "answers": "answers to signals"}
        return titles.get(self.kind, "messages on {}").format(self.name)


ANSWERS = Part("answers", "answer")
"""Its columns are `signal`, which is the name, `id`, `status` and `body`."""


def rows_of(table: Table | None) -> Counter[Cells]:
    return (
        Counter(tuple(zip(table.columns, map(_cell, row), strict=True)) for row in table.rows) if table else Counter()
    )


def _cell(value: Any) -> Any:
    """A decimal stays exact, since it is often money."""
    is_fraction = isinstance(value, Decimal) and value.is_finite() and isinstance(plain(value), float)
    return value if is_fraction else plain(value)


class Moment(NamedTuple):
    """One instant on both clocks, in seconds since 1970. A database's own clock is never simulated."""

    agents: float
    machine: float


class Counted(NamedTuple):
    """A column whose values the store gives out."""

    column: str
    floor: int
    """The highest value before the first signal."""


class BusEffect(NamedTuple):
    agent: str
    action: str
    """Such as "published on a.b"."""


@dataclass(frozen=True, eq=False)
class EndState:
    changes: Mapping[Part, Counter[Cells]]
    """A row that went counts -1. So an update is one that went and one that came."""
    sizes: Mapping[Part, int]
    counters: Mapping[Part, Counted]
    references: Mapping[tuple[Part, str], str]
    """For each foreign key, the name of its table."""
    old_ids: frozenset[str]
    """Those in the tables before the first signal."""
    signal_ids: Mapping[str, int]
    """Each with its signal's number, which is the same in every run, in whatever order they are sent."""
    seqs: Mapping[int, int]
    """Likewise."""
    began: Moment
    ended: Moment
    first_seen: Mapping[tuple[Part, Cells], Moment]
    """Of the rows that were there before the end."""
    stream_ids: Mapping[int, frozenset[str]]
    """For each number that JetStream gave to a message that was delivered, the ids in that message."""
    instances: Mapping[str, str]
    """The members of queue groups, with their agent. Which of them gets a message is chance."""
    effects: tuple[BusEffect, ...]
    before: Contents
    """Every table, just before the first signal."""
    unfinished: frozenset[int]
    """The numbers of the signals that led to a JetStream message which nobody has acknowledged or given up."""
    timeline: Timeline = ()
    """Of an undisturbed run, to be shown beside a failure."""
    previous: "EndState | None" = None
    """Of a run that the new version made alone: the same run of the previous version."""

    @property
    def left_to_the_successor(self) -> frozenset[int]:
        """The signals that only the new version sees through."""
        return self.previous.unfinished - self.unfinished if self.previous else frozenset()

    @property
    def seconds(self) -> float:
        return self.ended.agents - self.began.agents
