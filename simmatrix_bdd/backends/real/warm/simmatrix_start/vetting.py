"""Tests whether a library is safe to import once for many processes, in a fork that is thrown away.

It cannot, if importing it learns or makes something that each process should have for itself.
"""

import os
import sys
import time
from _random import Random
from collections import UserList
from functools import partial
from types import FrameType, ModuleType
from typing import Any, NoReturn

from .generators import is_seeding_by_chance
from .libraries import Libraries, is_standard

_READ_ONE = type(os.environ).__getitem__.__code__
_READ_ALL = type(os.environ).__iter__.__code__
_OWN_TO_A_PROCESS = {
    "posix": "getpid getppid getpgrp urandom getrandom times",
    "_thread": "get_native_id",
    "_uuid": "generate_time_safe",
    "time": "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns",
    "datetime": "now utcnow today",
    "date": "today",
}
"""Built-in functions, by their module or class."""
_NOW_UNLESS_GIVEN = {"gmtime": 1, "localtime": 1, "ctime": 1, "asctime": 1, "strftime": 2}
"""Functions of `time` that read the clock with fewer arguments than this."""
_DRAW_FOR_THEMSELVES = ("opentelemetry.context", "rich.style")
"""These draw keys that never leave the process. FastAPI and httpx import them."""
_LONGEST_IMPORT = 300
_WARNING = 30


def can_be_shared(name: str, libraries: Libraries, varying: set[str]) -> bool:
    """`varying` are the variables that differ from one start to the next."""
    if trial := os.fork():
        return os.waitpid(trial, 0)[1] == 0
    try:
        os._exit(0 if _leaves_nothing(name, libraries, varying) else 1)
    finally:
        os._exit(1)


def _leaves_nothing(name: str, libraries: Libraries, varying: set[str]) -> bool:
    def watch(frame: FrameType, event: str, function: object) -> None:
        if event == "c_call":
            is_own = _answers_for_one_process(function)
        elif event != "call":
            return
        elif (code := frame.f_code) is _READ_ONE:
            is_own = os.fsdecode(frame.f_locals["key"]) in varying
        elif code.co_name == "<module>" and not libraries.has(frame.f_globals.get("__name__", ""), code.co_filename):
            os._exit(1)
        else:
            is_own = code is _READ_ALL
        if is_own and not is_seeding_by_chance(frame) and not _is_harmless_import(frame):
            os._exit(1)

    output = os.memfd_create("output")
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    before, known = _state(), set(sys.modules)
    sys.modules["_signal"].alarm(_LONGEST_IMPORT)
    sys.argv = _Arguments(sys.argv)  # type: ignore[assignment]
    vars(sys.modules["__main__"])["__getattr__"] = _ask_main
    for function, arguments in _NOW_UNLESS_GIVEN.items():
        setattr(time, function, partial(_format_time, getattr(time, function), arguments))
    sys.setprofile(watch)
    __import__(name)
    sys.setprofile(None)
    sys.stdout.flush()
    new = set(sys.modules) - known - {"__mp_main__"}  # which is multiprocessing's name for the main module
    is_silent = not os.fstat(output).st_size
    return is_silent and _state() == before and all(libraries.has_module(each, sys.modules[each]) for each in new)


def _answers_for_one_process(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type | ModuleType):
        return function.__name__ in _OWN_TO_A_PROCESS.get(owner.__name__, "").split()
    return isinstance(owner, Random)


def _format_time(function: Any, needed: int, *arguments: object) -> object:
    if len(arguments) < needed and not _is_harmless_import(sys._getframe()):
        os._exit(1)
    return function(*arguments)


class _Arguments(UserList[str]):
    """Each agent has others."""

    def __init__(self, words: list[str]) -> None:
        self._words = words

    def __getattr__(self, name: str) -> list[str]:
        """Every use of a UserList goes through its `data`, which this one lacks."""
        if name != "data":
            raise AttributeError(name)
        if not _is_harmless_import(sys._getframe()):
            os._exit(1)
        return self._words


def _ask_main(name: str) -> NoReturn:
    """The main module is not the agent's yet. `inspect` asks every module for its file."""
    if not is_standard(sys._getframe(1).f_code.co_filename):
        os._exit(1)
    raise AttributeError(name)


def _state() -> object:
    with open("/proc/self/maps", "rb") as file:
        shared_memory = [line for line in file if line.split()[1] == b"rw-s"]
    root = sys.modules["logging"].root if "logging" in sys.modules else None
    logging = (root.level, root.handlers[:]) if root else (_WARNING, [])
    threads, descriptors = os.listdir("/proc/self/task"), os.listdir("/proc/self/fd")
    return threads, descriptors, shared_memory, logging, dict(os.environ), os.getcwd(), sys.path[:]


def _is_harmless_import(frame: FrameType | None) -> bool:
    """The standard library mends after a fork what it has to, such as the state of `random`."""
    while frame:
        if frame.f_globals.get("__name__") in _DRAW_FOR_THEMSELVES:
            return True
        if frame.f_code.co_name == "<module>":
            return is_standard(frame.f_code.co_filename)
        frame = frame.f_back
    return False
