"""The choices that a real deployment makes by chance. In-process, each goes through the chooser, which records it.

The plain order is first come, first served. A schedule is that order with a few departures.
"""

from collections import Counter
from typing import NamedTuple

from ..scenario.troubles import Departure, Diverted, HeldUp, StepKind

HOLD_UP = 0.005
"""Seconds. Since computing takes no time, all others get as far as they can. Any real process may stall as long."""


class Move(NamedTuple):
    time: float
    places: frozenset[str]
    """What it touches: stores, streams, and whoever gets the message or the call."""
    writes: bool = True
    detail: str = ""
    thread: int = 0


class Choice(NamedTuple):
    departure: Departure
    """What would decide it the other way."""
    instance: str
    step: Move
    has_departed: bool


class Chooser:
    def __init__(self) -> None:
        self.is_on = False
        """From the first signal of a case in which anybody may want to know."""
        self.departures: set[Departure] = set()
        self.choices: list[Choice] = []
        self._counts: Counter[tuple[str, str]] = Counter()

    def departs(self, instance: str, kind: StepKind, step: Move) -> bool:
        self._counts[instance, kind] += 1
        return self._choose(HeldUp(instance, kind, self._counts[instance, kind]), instance, step)

    def diverts(self, instance: str, time: float, subject: str) -> bool:
        """Of a message that another member of its queue group could get instead."""
        self._counts[instance, "share"] += 1
        step = Move(time, frozenset(), detail=subject)
        return self._choose(Diverted(instance, self._counts[instance, "share"]), instance, step)

    def _choose(self, departure: Departure, instance: str, step: Move) -> bool:
        self.choices.append(Choice(departure, instance, step, departure in self.departures))
        return self.choices[-1].has_departed
