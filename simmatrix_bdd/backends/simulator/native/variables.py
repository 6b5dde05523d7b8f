"""The environment that C's `getenv` reads. It follows whichever instance has the turn."""

import os
import time
from os import putenv, unsetenv  # the module's own are replaced while an agent has its turn

Overrides = dict[bytes, bytes | None]
"""How an instance's environment differs from the run's own. None is a variable that it has removed."""


class NativeVariables:
    def __init__(self) -> None:
        self._outside: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]
        self._shown: Overrides = {}

    def show(self, wanted: Overrides) -> None:
        for key in dict(self._shown.items() ^ wanted.items()):
            _set_variable(key, wanted[key] if key in wanted else self._outside.get(key))
        self._shown = wanted


def _set_variable(key: bytes, value: bytes | None) -> None:
    if value is None:
        unsetenv(key)
    else:
        putenv(key, value)
    if key == b"TZ":
        time.tzset()
