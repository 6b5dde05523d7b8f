"""The events of the contract's journeys, and how claims divide them."""

from collections.abc import Iterator
from typing import NamedTuple

from ...contract import Contract
from ...contract.keys.journeys import Wait
from ...contract.keys.signal import signal_name
from ...faults.troubles.idle import Idle
from ...scenario.events import Event, SendSignal
from ...scenario.journey import journey_signal

Events = tuple[Event, ...]


class Pair(NamedTuple):
    """Two signals in a row, with all that comes before and after them."""

    before: Events
    first: SendSignal
    second: SendSignal
    after: Events

    @property
    def events(self) -> Events:
        return *self.before, self.first, self.second, *self.after

    @property
    def number(self) -> int:
        """Of the first, counted from 0."""
        return sum(isinstance(event, SendSignal) for event in self.before)

    def with_trouble(self, trouble: Event) -> Events:
        return *self.before, trouble, self.first, self.second, *self.after


def journey_events(contract: Contract, title: str) -> Events:
    return tuple(
        Idle(entry.duration) if isinstance(entry, Wait) else journey_signal(contract, signal_name(entry))
        for entry in contract.journeys[title]
    )


def pairs_in(events: Events) -> Iterator[Pair]:
    for index, first in enumerate(events[:-1]):
        if isinstance(first, SendSignal) and isinstance(second := events[index + 1], SendSignal):
            yield Pair(events[:index], first, second, events[index + 2 :])


def follows(contract: Contract, pair: Pair) -> bool:
    """Whether the second is made from the first, so that it cannot be sent before it."""
    return pair.first.name in contract.earlier_of[pair.second.name]
