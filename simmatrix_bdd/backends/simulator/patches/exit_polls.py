"""Ten times a second, uvicorn and FastStream look whether they have been told to stop.

Only their own process can tell them. So while nothing else runs in it, the looks are left out.
"""

import asyncio
import heapq
import math
from typing import Any

from ..scheduler.timers import setter

_MODULES = ("uvicorn.server", "faststream.app")
_PERIOD, _LONGEST_DOZE = 0.1, 600.0


class ExitPoll:
    """That of one event loop."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self._turns = 0
        """Of the process, since the last look."""
        self._dozing: tuple[Any, float] | None = None
        """The timer, and when it was meant to go off."""

    def may_put_off(self, timer: asyncio.TimerHandle) -> None:
        """With each new timer of the loop."""
        if abs(timer.when() - self._loop.time() - _PERIOD) < 1e-4 and setter() in _MODULES:
            if self._turns == 1 and not self._dozing:
                self._dozing = timer, timer.when()
                self._move(timer, timer.when() + _LONGEST_DOZE)
            self._turns = 0

    def note_turn(self) -> bool:
        """Whether that has brought the next look forward."""
        self._turns += 1
        if not self._dozing:
            return False
        (timer, meant), self._dozing = self._dozing, None
        if timer.when() <= self._loop.time():
            return False
        self._turns += 1  # what runs now may end after that look
        self._move(timer, meant + _PERIOD * max(0, math.ceil((self._loop.time() - meant) / _PERIOD)))
        return True

    def _move(self, timer: Any, when: float) -> None:
        timer._when = when
        heapq.heapify(self._loop._scheduled)
