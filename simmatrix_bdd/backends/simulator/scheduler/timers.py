"""Who sets a timer. Those of the agents' own code say which waits are worth trying."""

import sys
from collections.abc import Callable

from .clock import Clock
from .frames import agent_frames

_PLUMBING = {*sys.stdlib_module_names, "anyio", __name__.partition(".")[0]} - {"__main__"}
_SHORTEST, _LONGEST = 1.0, 366 * 86_400.0
_MOST_NOTED = 50


class Timers:
    def __init__(self, clock: Clock, noted: dict[int, float], is_own: Callable[[str], bool]) -> None:
        """`noted` is the history's. `is_own` takes the name of a module."""
        self._clock, self._noted, self._is_own = clock, noted, is_own

    def note(self, seconds: float) -> None:
        has_room = len(self._noted) < _MOST_NOTED
        if has_room and _SHORTEST - 1e-3 <= seconds <= _LONGEST and round(seconds) not in self._noted:
            module = setter()
            if module == "__main__" or self._is_own(module):
                self._noted[round(seconds)] = self._clock.now


def setter() -> str:
    """The module that asks for the timer. In the thread of a `threading.Timer`, there is only the standard library."""
    for frame in agent_frames(sys._getframe(2)):
        module: str = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in _PLUMBING:
            return module
    return "__main__"
