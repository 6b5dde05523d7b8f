"""`--jobs auto`: whether the machine has room for one more worker to use its CPU just now.

A case on real brokers needs CPU to start, and then mostly waits. So starts take turns, and waits overlap.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

import psutil

from .gauge import Gauge

_WORKERS_A_CORE = 8
_SPARE_MEMORY = 2**30
_SHORT_LOOK, _LONG_LOOK = 0.25, 0.5
_PAUSE = 0.1
"""Between two starts, for each core."""


class Phase(Enum):
    COMPUTING = auto()
    """It boots, or runs what does not wait: in-process cases and the project's own steps."""
    STARTING = auto()
    WAITING = auto()
    """Its fleet is up, in real time."""
    HELD = auto()
    """It has asked for a chunk, or to start a fleet."""


class Admission:
    def __init__(self) -> None:
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._latest = 0.0

    def admits(self, phases: Iterable[Phase], gauge: Gauge | None) -> bool:
        """With no gauge, no case has run in real time yet."""
        counts = Counter(phases)
        busy = counts[Phase.COMPUTING] + counts[Phase.STARTING]
        if not gauge or not busy + counts[Phase.WAITING]:
            return busy < self._cores
        since = time.monotonic() - self._latest
        if busy < self._cores:
            return since > _PAUSE / self._cores and gauge.lately(_SHORT_LOOK).has_room
        # A start can wait too: for an election, an engine, or an agent that never gets ready.
        return counts[Phase.COMPUTING] < self._cores and since > _LONG_LOOK and gauge.lately(_LONG_LOOK).is_idle

    def note_admitted(self) -> None:
        self._latest = time.monotonic()

    def can_keep(self, workers: int) -> bool:
        if workers <= self._cores:
            return True
        return workers <= _WORKERS_A_CORE * self._cores and psutil.virtual_memory().available > _SPARE_MEMORY
