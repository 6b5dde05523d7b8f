"""Chooses which other schedules of a point are tried after the plain one.

Every single preemption comes first, since most races need only one. Deeper ones are then drawn at random.
On real brokers a run takes seconds, so there each statement is tried once, and only in the midst of an instance's work.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from ..faults.troubles.preemption import HOLD_UP, Choice, Diverted, HeldUp, Preemption
from ..scenario.case import agent_of

P = TypeVar("P")
Schedule = tuple[Preemption, ...]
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
        if choices and choices[0].is_on_real_time:
            return self._learn_on_real_time(point, schedule, choices)
        order = id(point), _order_of(choices)
        if order in self._orders or len(schedule) >= DEEPEST:
            return
        self._orders[order] = point
        start = max((index + 1 for index, choice in enumerate(choices) if choice.was_preempted), default=0)
        found = [index for index in range(start, len(choices)) if self._matters(choices, index)]
        found.sort(key=lambda index: (_is_a_commit(choices[index]), not _splits_work(choices, index)))
        for rank, index in enumerate(found):
            self._untried.append(_Untried(rank, point, (*schedule, choices[index].preemption)))

    def _learn_on_real_time(self, point: P, schedule: Schedule, choices: Sequence[Choice]) -> None:
        own = [each for each in choices if agent_of(each.step.instance) == self._agent and not schedule]
        statements: dict[object, Choice] = {}
        for index, choice in enumerate(own):
            step = choice.step
            is_midway = any(each.step.instance == step.instance for each in own[:index])
            if is_midway and any(_depend(choice, other) for other in own):
                statements.setdefault((step.kind, step.places, _without_values(step.detail)), choice)
        likeliest_first = sorted(statements.values(), key=lambda each: (_is_a_commit(each), not each.step.writes))
        self._untried += [_Untried(rank, point, (each.preemption,)) for rank, each in enumerate(likeliest_first)]

    def next(self) -> tuple[P, Schedule]:
        """The points take turns, each with its likeliest preemption."""
        singles = [each for each in self._untried if len(each.schedule) == 1]
        chosen = min(singles, key=lambda each: each.rank) if singles else self._random.choice(self._untried)
        self._untried = [each for each in self._untried if each is not chosen]
        return chosen.point, chosen.schedule

    def _matters(self, choices: Sequence[Choice], index: int) -> bool:
        """Whether a step that depends on this one would get ahead of it."""
        own = choices[index]
        if agent_of(own.step.instance) != self._agent:
            return False
        return isinstance(own.preemption, Diverted) or any(_depend(own, later) for later in _soon_after(choices, index))


def _soon_after(choices: Sequence[Choice], index: int) -> Iterator[Choice]:
    for later in choices[index + 1 :]:
        if later.step.time > choices[index].step.time + HOLD_UP:
            return
        yield later


def _without_values(statement: str) -> str:
    return re.sub(r"'[^']*'|\d+", "", statement)


def _doer(choice: Choice) -> tuple[str, int]:
    return choice.step.instance, choice.step.thread


def _depend(one: Choice, other: Choice) -> bool:
    is_shared = not one.step.places.isdisjoint(other.step.places)
    return is_shared and _doer(one) != _doer(other) and (one.step.writes or other.step.writes)


def _is_a_commit(choice: Choice) -> bool:
    """To be held up there is mostly the same as before the write, which is tried first."""
    return isinstance(choice.preemption, HeldUp) and choice.preemption.step == "commit"


def _splits_work(choices: Sequence[Choice], index: int) -> bool:
    """To get in between two steps of one thread is how an update is lost. Before the first, it only changes turns."""
    own = choices[index]
    recent = (each for each in choices[:index] if each.step.time > own.step.time - HOLD_UP)
    return any(_doer(each) == _doer(own) and each.step.places & own.step.places for each in recent)


def _order_of(choices: Sequence[Choice]) -> object:
    """Who touched each place, in turn, and which messages went to another member."""
    by_place: dict[str, list[object]] = defaultdict(list)
    for choice in sorted(choices, key=lambda each: each.step.time + (HOLD_UP if each.was_preempted else 0)):
        for place in choice.step.places:
            by_place[place].append(_doer(choice))
    diverted = [each.preemption for each in choices if each.was_preempted and isinstance(each.preemption, Diverted)]
    return frozenset((place, tuple(doers)) for place, doers in by_place.items()), tuple(diverted)
