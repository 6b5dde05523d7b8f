"""How hard the machine is pressed, measured twenty times a second while cases run in real time."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ...deployment.load.lost_time import CROWDED, threads_for_each_core

_STEP = 0.05
_SAMPLES_A_SECOND = round(1 / _STEP)
_FEWEST_SAMPLES = 5
Span = tuple[float, float]


class _Sample(NamedTuple):
    time: float
    crowd: float
    late: float


@dataclass(frozen=True)
class Strain:
    crowd: float = 0.0
    """Threads that were running or waiting to, for each core. Only Linux tells."""
    late: float = 0.0
    """Seconds by which our own timers overran in a second. This also shows a quota, or a machine that stood still."""

    @property
    def is_starving(self) -> bool:
        return self.crowd >= CROWDED or self.late >= 0.25

    @property
    def has_room(self) -> bool:
        return self.crowd < 1.5 and self.late < 0.1

    @property
    def is_idle(self) -> bool:
        return self.crowd < 0.75 and self.late < 0.05

    def __str__(self) -> str:
        return f"{self.crowd:.1f} threads wanted each core, and timers were {self.late:.2f}s late"


class Gauge:
    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=3600 * _SAMPLES_A_SECOND)
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._measure, name="simmatrix-gauge", daemon=True)
        self._thread.start()

    def _measure(self) -> None:
        before = time.monotonic()
        while not self._closing.wait(_STEP):
            crowd, now = threads_for_each_core(), time.monotonic()
            with self._lock:
                self._samples.append(_Sample(now, crowd, max(0.0, now - before - _STEP)))
            before = now

    def _since(self, began: float) -> list[_Sample]:
        with self._lock:
            return list(takewhile(lambda sample: sample.time > began, reversed(self._samples)))[::-1]

    def lately(self, seconds: float) -> Strain:
        samples = self._since(time.monotonic() - seconds)
        if not samples:
            return Strain(late=1.0)
        return Strain(sum(s.crowd for s in samples) / len(samples), sum(s.late for s in samples) / seconds)

    def worst_second(self, spans: Iterable[Span]) -> Strain:
        crowd = late = 0.0
        for began, ended in spans:
            # A sample is about the time before it, and a standstill shows only in the one that ends it.
            samples = [s for s in self._since(began) if s.time - s.late - _STEP < ended]
            # A case that is over within a second is judged by the samples that it has.
            count = max(_FEWEST_SAMPLES, min(len(samples), _SAMPLES_A_SECOND))
            for first in range(len(samples)):
                second = samples[first : first + _SAMPLES_A_SECOND]
                crowd = max(crowd, sum(sample.crowd for sample in second) / count)
                late = max(late, sum(sample.late for sample in second))
        return Strain(crowd, late)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
