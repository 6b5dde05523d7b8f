"""Finds the fewest items of a failing scenario, such as its faults or its preemptions, that still make it fail."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Shrunk(NamedTuple, Generic[T]):
    items: tuple[T, ...]
    is_smallest: bool
    """No fewer fail. False if the search ran out of tries."""


def shrink(items: Sequence[T], fails: Callable[[tuple[T, ...]], bool], tries: int) -> Shrunk[T]:
    """`items` are distinct, and fail together. `fails` is asked once for each candidate, `tries` times at the most."""
    best = tuple(items)

    def candidates() -> Iterator[tuple[T, ...]]:
        """None or one is usually enough. Else leave out one after another, and then look for fewer still."""
        yield ()
        yield from combinations(items, 1)
        for item in items:
            yield tuple(other for other in best if other != item)
        for size in range(2, len(best)):
            for candidate in combinations(items, size):
                if size >= len(best):
                    return
                yield candidate

    tried: set[tuple[T, ...]] = set()
    for candidate in candidates():
        if len(candidate) >= len(best) or candidate in tried:
            continue
        if len(tried) == tries:
            return Shrunk(best, is_smallest=False)
        tried.add(candidate)
        if fails(candidate):
            best = candidate
    return Shrunk(best, is_smallest=True)
