"""Which schedules of a point are tried after the plain one, and the fewest departures that still fail.

Every single departure comes first, since most races need only one. Deeper ones are then drawn at random.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from ..history.choices import HOLD_UP, Choice
from ..scenario.case import agent_of
from ..scenario.troubles import Departure, Diverted, HeldUp

P = TypeVar("P")
Schedule = tuple[Departure, ...]
DEEPEST = 3
USUAL_BUDGET = 12


class _Untried(NamedTuple, Generic[P]):
    rank: int
    point: P
    schedule: Schedule


class Explorer(Generic[P]):
    """Of one agent, over all its points."""

    def __init__(self, agent: str, seed: int) -> None:
        self._agent, self._random = agent, random.Random(f"schedules {seed}")
        self._untried: list[_Untried[P]] = []
        self._orders: dict[object, P] = {}
        """Those that were seen, each with its point."""

    @property
    def is_exhausted(self) -> bool:
        return not self._untried

    def learn(self, point: P, schedule: Schedule, choices: Sequence[Choice]) -> None:
        """From a run that passed. One that only swapped independent steps leads to nothing new."""
        order = id(point), _order_of(choices)
        if order in self._orders or len(schedule) >= DEEPEST:
            return
        self._orders[order] = point
        start = max((index + 1 for index, choice in enumerate(choices) if choice.has_departed), default=0)
        found = [index for index in range(start, len(choices)) if self._matters(choices, index)]
        found.sort(key=lambda index: (_is_a_commit(choices[index]), not _splits_work(choices, index)))
        for rank, index in enumerate(found):
            self._untried.append(_Untried(rank, point, (*schedule, choices[index].departure)))

    def next(self) -> tuple[P, Schedule]:
        """The points take turns, each with its likeliest departure."""
        singles = [each for each in self._untried if len(each.schedule) == 1]
        chosen = min(singles, key=lambda each: each.rank) if singles else self._random.choice(self._untried)
        self._untried = [each for each in self._untried if each is not chosen]
        return chosen.point, chosen.schedule

    def _matters(self, choices: Sequence[Choice], index: int) -> bool:
        """Whether a step that depends on this one would get ahead of it."""
        own = choices[index]
        if agent_of(own.instance) != self._agent:
            return False
        return isinstance(own.departure, Diverted) or any(_depend(own, later) for later in _soon_after(choices, index))


def _soon_after(choices: Sequence[Choice], index: int) -> Iterator[Choice]:
    for later in choices[index + 1 :]:
        if later.step.time > choices[index].step.time + HOLD_UP:
            return
        yield later


def _doer(choice: Choice) -> tuple[str, int]:
    return choice.instance, choice.step.thread


def _depend(one: Choice, other: Choice) -> bool:
    is_shared = not one.step.places.isdisjoint(other.step.places)
    return is_shared and _doer(one) != _doer(other) and (one.step.writes or other.step.writes)


def _is_a_commit(choice: Choice) -> bool:
    """To be held up there is mostly the same as before the write, which is tried first."""
    return isinstance(choice.departure, HeldUp) and choice.departure.step == "commit"


def _splits_work(choices: Sequence[Choice], index: int) -> bool:
    """To get in between two steps of one thread is how an update is lost. Before the first, it only changes turns."""
    own = choices[index]
    recent = (each for each in choices[:index] if each.step.time > own.step.time - HOLD_UP)
    return any(_doer(each) == _doer(own) and each.step.places & own.step.places for each in recent)


def _order_of(choices: Sequence[Choice]) -> object:
    """Who touched each place, in turn, and which messages went to another member."""
    by_place: dict[str, list[object]] = defaultdict(list)
    for choice in sorted(choices, key=lambda each: each.step.time + HOLD_UP * each.has_departed):
        for place in choice.step.places:
            by_place[place].append(_doer(choice))
    diverted = [each.departure for each in choices if each.has_departed and isinstance(each.departure, Diverted)]
    return frozenset((place, tuple(doers)) for place, doers in by_place.items()), tuple(diverted)


def shrink(schedule: Schedule, fails: Callable[[Schedule], bool]) -> Schedule:
    for departure in schedule:
        shorter = tuple(each for each in schedule if each != departure)
        if shorter and fails(shorter):
            return shrink(shorter, fails)
    return schedule
