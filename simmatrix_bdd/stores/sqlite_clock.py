"""Gives a SQLite connection another clock, for `datetime('now')`, `CURRENT_TIMESTAMP` and their like.

Each date function is replaced by one that puts the time in place of 'now', and has SQLite's own do the rest.
"""

import atexit
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

_TIME_VALUES = {"date": [0], "time": [0], "datetime": [0], "julianday": [0], "unixepoch": [0]}
_TIME_VALUES |= {"strftime": [1], "timediff": [0, 1]}
"""For each function, which of its arguments are times."""
_KEYWORDS = {"current_timestamp": "datetime", "current_date": "date", "current_time": "time"}
_SUBSECONDS = ("subsec", "subsecond")
_plain = sqlite3.connect(":memory:", check_same_thread=False)
atexit.register(_plain.close)


def _call(function: str, arguments: list[Any]) -> Any:
    return _plain.execute(f"SELECT {function}({', '.join('?' * len(arguments))})", arguments).fetchone()[0]


def _functions_of_this_sqlite() -> list[str]:
    found = []
    for function in _TIME_VALUES:
        with suppress(sqlite3.OperationalError):
            _call(function, [None, None])
            found.append(function)
    return found


_FUNCTIONS = _functions_of_this_sqlite()


def set_clock(connection: sqlite3.Connection, now: Callable[[], float]) -> None:
    """`now` gives Unix time. An index may use these functions only if they pass for deterministic, as SQLite's do."""
    create = partial(sqlite3.Connection.create_function, connection, deterministic=True)
    for function in _FUNCTIONS:
        create(function, -1, partial(_evaluate, function, now))
    for keyword, function in _KEYWORDS.items():
        create(keyword, 0, partial(_evaluate, function, now))


def _evaluate(function: str, now: Callable[[], float], *given: Any) -> Any:
    arguments = list(given)
    for index in _TIME_VALUES[function]:
        if index > len(arguments):
            break
        word = str(arguments[index]).lower() if index < len(arguments) else "now"
        if word == "now" or word in _SUBSECONDS:
            time = _call("strftime", ["%Y-%m-%d %H:%M:%f", now(), "unixepoch"])
            arguments[index : index + 1] = [time] if word == "now" else [time, word]
    return _call(function, arguments)
