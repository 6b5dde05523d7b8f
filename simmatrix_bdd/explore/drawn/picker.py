"""Makes the search's choices. Of several options it mostly takes the one that it has tried least."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")
MOST_REMEMBERED = 20_000


class Picker:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        self._tried: Counter[Hashable] = Counter()

    def maybe(self, probability: float) -> bool:
        return self.random.random() < probability

    def prefers(self, probability: float) -> bool:
        """Whether to take what is more likely to show a defect, and not just anything."""
        return self.maybe(probability)

    def least_tried(self, options: Sequence[T], key: Callable[[T], Hashable], *, likeliest_first: bool = False) -> T:
        if len(self._tried) > MOST_REMEMBERED:
            self._tried.clear()
        ranks = [self._tried[key(each)] + self.random.random() for each in options]
        if likeliest_first:
            ranks = [rank + 2.5 * index / len(ranks) for index, rank in enumerate(ranks)]
        chosen = options[ranks.index(min(ranks))]
        self._tried[key(chosen)] += 1
        return chosen

    def take_back(self, key: Hashable) -> None:
        """That try showed nothing."""
        self._tried[key] -= 1

    def some_of(self, options: Sequence[T]) -> list[T]:
        """At least one. What is left out altogether cannot get in the way of the rest, as in swarm testing."""
        return [option for option in options if self.maybe(0.7)] or [self.random.choice(options)]
