"""Reads what Linux tells about the threads of this process. Other systems show none."""

import os
from _thread import get_native_id
from typing import NamedTuple

_TASKS = "/proc/self/task"
_LINKS_WITH_ONE_THREAD = 3


class ThreadTimes(NamedTuple):
    """In seconds, over the thread's life."""

    running: float = 0.0
    starved: float = 0.0
    """It could have run, but had no core."""


def living_threads() -> set[int]:
    try:
        if os.stat(_TASKS).st_nlink == _LINKS_WITH_ONE_THREAD:  # noqa: PTH116
            return {get_native_id()}
        return set(map(int, os.listdir(_TASKS)))  # noqa: PTH208
    except OSError:
        return set()


def times_of(thread: int) -> ThreadTimes:
    return ThreadTimes(*(int(nanoseconds) / 1e9 for nanoseconds in _read(thread, "schedstat").split()[:2]))


def is_busy(thread: int) -> bool:
    """It runs, waits for a core, or waits for the disk."""
    return _read(thread, "stat").rpartition(b") ")[2][:1] in (b"R", b"D")


def _read(thread: int, name: str) -> bytes:
    try:
        descriptor = os.open(f"{_TASKS}/{thread}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
