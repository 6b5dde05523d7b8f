"""Cycles are collected only while an agent has the turn, so that no `__del__` of theirs runs unwatched."""

import gc
import itertools
from functools import _lru_cache_wrapper
from typing import ClassVar

_PRODUCT = __name__.partition(".")[0]
_YOUNG_OBJECTS = 100_000
_THOROUGH_EVERY, _LARGE_CACHE = 200, 100
_cases = itertools.count(1)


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
        if not next(_cases) % _THOROUGH_EVERY:
            _empty_large_caches()
            gc.collect()
            return
        passed = [generation for generation, count in enumerate(_passes()) if count != self._passes[generation]]
        gc.collect(min(max(passed, default=-1) + 1, 2))

    def close(self) -> None:
        Garbage._open.discard(self)
        enabled, threshold = Garbage._outside
        if not Garbage._open:
            gc.set_threshold(*threshold)
            if enabled:
                gc.enable()


def _empty_large_caches() -> None:
    """A library's cache keeps dead instances alive: FastAPI's has every endpoint, and so its whole app.

    One with a limit may forget at any time. A small one is spared, since it often stands for a singleton.
    """
    for each in gc.get_objects():
        if type(each) is _lru_cache_wrapper and not str(each.__module__).startswith(_PRODUCT):
            info = each.cache_info()
            if info.maxsize and info.currsize > _LARGE_CACHE:
                each.cache_clear()


def _passes() -> list[int]:
    return [generation["collections"] for generation in gc.get_stats()]
