"""Cycles are collected only while an agent has the turn, so that no `__del__` of theirs runs unwatched."""

import gc
import itertools
import warnings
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
        self._passes, self._is_collected = _passes(), False
        self._caches: list[_lru_cache_wrapper[object]] | None = None
        # Nearly all that a case allocates is garbage at its end. Kept young until then, it is freed in one cheap pass.
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.disable()

    def plan(self) -> None:
        """Before `collect`, which may run agents' code and so gets only a moment. To search the heap takes longer."""
        self._caches = None if next(_cases) % _THOROUGH_EVERY else _large_caches()

    def collect(self) -> None:
        """What has survived a pass has moved to the next generation."""
        if self._caches is not None:
            while self._caches:
                self._caches.pop().cache_clear()
            gc.collect()
        else:
            passed = [generation for generation, count in enumerate(_passes()) if count != self._passes[generation]]
            gc.collect(min(max(passed, default=-1) + 1, 2))
        self._is_collected = True

    def close(self) -> None:
        if not self._is_collected:  # a starved machine took its moment. What killed agents left open is no news
            with warnings.catch_warnings(action="ignore"):
                self.collect()
        Garbage._open.discard(self)
        enabled, threshold = Garbage._outside
        if not Garbage._open:
            gc.set_threshold(*threshold)
            if enabled:
                gc.enable()


def _large_caches() -> "list[_lru_cache_wrapper[object]]":
    """A library's cache keeps dead instances alive: FastAPI's has every endpoint, and so its whole app.

    One with a limit may forget at any time. A small one is spared, since it often stands for a singleton.
    """
    found = []
    for each in gc.get_objects():
        if type(each) is _lru_cache_wrapper and not str(each.__module__).startswith(_PRODUCT):
            info = each.cache_info()
            if info.maxsize and info.currsize > _LARGE_CACHE:
                found.append(each)
    return found


def _passes() -> list[int]:
    return [generation["collections"] for generation in gc.get_stats()]
