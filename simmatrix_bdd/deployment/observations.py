"""What has been observed of a fleet whose contract has no flow. It takes the place of a prediction in every wait."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..checks.end_states.rules import Rules
from ..history.end_state import Part
from ..history.observed_flow import Habits
from ..history.periodic_rows import PeriodicRows, new_rows
from ..history.record import History
from ..history.tables import Contents, Table


class Sign(NamedTuple):
    """Something that shows how far the work on a signal has come: a message, a call, an answer, a cell of a row."""

    kind: str
    name: object
    value: str = ""

    @property
    def is_in_a_store(self) -> bool:
        return self.kind in ("cell", "deleted")


@dataclass(frozen=True)
class Observations:
    habits: Habits = field(default_factory=Habits)
    periodic_rows: PeriodicRows = field(default_factory=PeriodicRows)
    first: Mapping[str, Counter[Sign]] = field(default_factory=dict)
    """By the name of a signal: what came of it in a fresh fleet."""
    again: Mapping[str, Counter[Sign]] = field(default_factory=dict)
    """As much of that as came of a second one too."""
    pause: float = 0.0
    """The longest time in which nothing could be seen, although the work on a signal was not over."""
    remarks: tuple[str, ...] = ()

    def beside(self, previous: "Observations") -> "Observations":
        """Of a fleet that may run either version. Only what comes of both is due."""
        return Observations(
            self.habits.beside(previous.habits),
            self.periodic_rows | previous.periodic_rows,
            {name: signs & previous.first.get(name, Counter()) for name, signs in self.first.items()},
            {name: signs & previous.again.get(name, Counter()) for name, signs in self.again.items()},
            max(self.pause, previous.pause),
            tuple(dict.fromkeys([*self.remarks, *previous.remarks])),
        )


def signs_on_the_bus(history: History, since: int) -> Counter[Sign]:
    """`since` is the id of an entry in the history."""
    sent = (message for message in (*history.counted, *history.requests) if message.id > since)
    signs = Counter(Sign("message", history.flow.channel_of(message.subject)) for message in sent)
    signs.update(Sign("call", call.exchange.stub) for call in history.taken_calls() if call.id > since)
    signs.update(Sign("answer", "") for signal in history.answers if signal > since)
    return signs


def signs_in_stores(before: Contents, after: Contents) -> Counter[Sign]:
    """Each new cell counts with its value and without, since many values differ from one signal to the next."""
    signs: Counter[Sign] = Counter()
    for place, table in after.items():
        for row in new_rows(before.get(place), table):
            cells = [(column, value) for column, value in zip(table.columns, row, strict=True) if value is not None]
            signs.update(Sign("cell", (place, column)) for column, _ in cells)
            signs.update(Sign("cell", (place, column), repr(value)) for column, value in cells)
        if place in before:
            signs[Sign("deleted", place)] = len(before[place].rows) - len(table.rows)
    return +signs


def without_the_ignored(contents: Contents, rules: Rules) -> Contents:
    """What `state.ignore` names may go on changing in a settled fleet."""
    kept = {}
    for place, table in contents.items():
        part = Part("table", place.name, place.store)
        if not rules.leaves_out(part):
            indexes = [index for index, column in enumerate(table.columns) if not rules.leaves_out(part, column)]
            rows = [tuple(row[index] for index in indexes) for row in table.rows]
            kept[place] = Table(tuple(table.columns[index] for index in indexes), rows)
    return kept
