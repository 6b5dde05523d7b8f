"""Which waits are worth drawing: those near the timers that the fleet has shown, and those that cost little."""

from ...checks.normaliser import DAY
from ...contract import BackendName, Contract
from .picker import Picker
from .traits import Traits

_LADDER = (120, 1200, 7200, 25 * 3600, 8 * DAY, 32 * DAY)
"""A deadline may be no more than a comparison in the code."""
_MOST_TIMERS = 24
_CHEAP = 5000
"""Turns of the agents. A wait that takes as many is drawn half as often as one that costs nothing."""
_TOO_DEAR = 0.04
"""A cheapness. One such wait could take all the time that there is, so it needs a timer to justify it."""
_TURNS_FOR_A_RUN = 500
"""What waits may take on average, which is about half as long as the rest of a run."""
_TURNS_AT_A_SIGNAL, _TURNS_IN_A_REAL_SECOND = 50, 700


class Waits:
    def __init__(self, contract: Contract, backend: BackendName, picker: Picker) -> None:
        self._picker, self._is_virtual = picker, backend == "in-process"
        self._longest = float("inf") if self._is_virtual else contract.bus.timeout
        self._watch = contract.bus.watch if self._is_virtual else 0
        self._timers: set[int] = set()
        self._turns, self._seconds = 50, 100
        """In all waits so far, after a guess."""
        self._credit = _CHEAP

    def pay(self, traits: Traits) -> None:
        """For each run."""
        self._credit += _TURNS_FOR_A_RUN - traits.turns_in_waits

    def affords(self, seconds: float) -> bool:
        """After a dear wait, there are only cheap ones for a while."""
        return self._credit > 0 or self.cheapness(seconds) > _CHEAP / (_CHEAP + _TURNS_FOR_A_RUN)

    def learn(self, traits: Traits, waited: int) -> None:
        """After a wait, a timer that is not the longest yet may be only what is left of another."""
        self._turns += max(0, traits.turns_in_waits - _TURNS_AT_A_SIGNAL)
        self._seconds += waited
        for timer in sorted(traits.timers, reverse=True):
            is_new = all(abs(timer - known) > known / 5 and (timer > known or not waited) for known in self._timers)
            if is_new and len(self._timers) < _MOST_TIMERS:
                self._timers.add(timer)

    def all(self) -> list[int]:
        """The shortest first."""
        ladder = [seconds for seconds in _LADDER if self.cheapness(seconds) > _TOO_DEAR]
        near = [seconds for timer in self._timers for seconds in _near(timer)]
        found = {*near, *ladder} if self._is_virtual else {1, 3, *near, *ladder}
        return sorted(seconds for seconds in found if seconds <= self._longest) or [1]

    def cheapness(self, seconds: float) -> float:
        """From 1, for a wait that costs nothing, towards 0."""
        busyness = self._turns / self._seconds if self._is_virtual else _TURNS_IN_A_REAL_SECOND
        return 1 / (1 + seconds * busyness / _CHEAP)

    def kind_of(self, seconds: int) -> str:
        return f"past {sum(timer < seconds for timer in self._long_timers())} timers"

    def draw(self, after: str, *, is_last: bool = False, longest: float = float("inf")) -> int:
        """Mostly near a timer. One that nothing follows goes past it."""
        picker, waits = self._picker, [each for each in self.all() if each <= longest and self.affords(each)] or [1]
        near = [each for timer in self._long_timers() for each in _near(timer)[is_last:] if each in waits]
        if near and picker.prefers(0.8):
            seconds = picker.least_tried(near, lambda seconds: ("wait", after, seconds))
            if picker.maybe(2 * self.cheapness(seconds)):
                return seconds
        weights = [self.cheapness(seconds) * (1 if seconds > self._watch else 0.25) for seconds in waits]
        return picker.random.choices(waits, weights)[0]

    def _long_timers(self) -> list[int]:
        """The watch at the end of each scenario outlasts the others."""
        return sorted(timer for timer in self._timers if timer > self._watch)


def _near(timer: int) -> list[int]:
    """Just before it, just after it, and well after."""
    return [_round(seconds) for seconds in (timer * 0.9, timer * 1.1 + 2, timer * 2.5)]


def _round(seconds: float) -> int:
    unit = next((unit for unit in (DAY, 3600, 60) if seconds >= 10 * unit), 1)
    return max(1, round(seconds / unit) * unit)
