"""Keeps virtual time, and the queue of what is due when."""

import heapq
import itertools
from collections.abc import Callable

EPOCH = 1_767_268_800  # 2026-01-01 12:00 UTC, where every case begins
NEVER = float("inf")
_READING = 1e-6


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def read(self) -> float:
        """Looking at the clock takes time, so timestamps differ and a busy wait on the time ends."""
        self.now += _READING
        return self.now

    def wall_ns(self) -> int:
        self.read()
        return self.in_wall_ns()

    def in_wall_ns(self) -> int:
        return EPOCH * 10**9 + int(self.now * 1e9)

    def unix_time(self) -> float:
        return EPOCH + self.now

    def at(self, when: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (when, next(self._order), action))

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self.at(self.now + seconds, action)

    @property
    def next_due(self) -> float:
        return self._agenda[0][0] if self._agenda else NEVER

    def clear(self) -> None:
        self._agenda.clear()

    def step(self) -> None:
        when, _, action = heapq.heappop(self._agenda)
        self.now = max(self.now, when)
        action()
