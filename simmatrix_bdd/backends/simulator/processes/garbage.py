"""Cycles are collected only while an agent has the turn, so that no `__del__` of theirs runs unwatched."""

import gc
from typing import ClassVar

_YOUNG_OBJECTS = 100_000


class Garbage:
    """One case's."""

    _open: ClassVar[set["Garbage"]] = set()
    _outside: ClassVar[tuple[bool, tuple[int, int, int]]]

    def __init__(self) -> None:
        if not Garbage._open:
            Garbage._outside = gc.isenabled(), gc.get_threshold()
        Garbage._open.add(self)
        self._passes = _passes()
        # Nearly all that a case allocates is garbage at its end. Kept young until then, it is freed in one cheap pass.
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.disable()

    def collect(self) -> None:
        """What has survived a pass has moved to the next generation."""
        passed = [generation for generation, count in enumerate(_passes()) if count != self._passes[generation]]
        gc.collect(min(max(passed, default=-1) + 1, 2))

    def close(self) -> None:
        Garbage._open.discard(self)
        enabled, threshold = Garbage._outside
        if not Garbage._open:
            gc.set_threshold(*threshold)
            if enabled:
                gc.enable()


def _passes() -> list[int]:
    return [generation["collections"] for generation in gc.get_stats()]
