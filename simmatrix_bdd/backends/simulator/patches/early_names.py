"""Names that libraries bound before the substitutes were in place, as in `from time import sleep`."""

import sys
from types import ModuleType
from typing import Any

from ..processes.turn_state import SUBSTITUTES

_PRODUCT = __name__.partition(".")[0]
_SOURCES = {"time", "threading", "queue", "select", "socket", "sqlite3"}


class EarlyNames:
    def __init__(self) -> None:
        self._swaps: list[tuple[Any, str, Any]] = []
        self._searched: set[str] = set()
        self._module_count = 0

    def swaps(self) -> list[tuple[Any, str, Any]]:
        """To be called while no substitute is in place."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            if names := sys.modules.keys() - self._searched:
                self._search(names)
        return self._swaps

    def _search(self, names: set[str]) -> None:
        self._searched |= names
        own = {(owner.__name__, name): value for owner, name, value in SUBSTITUTES if isinstance(owner, ModuleType)}
        stand_ins = {
            id(getattr(sys.modules[source], name)): value
            for (source, name), value in own.items()
            if source in _SOURCES and value is not None
        }
        for name in sorted(names):
            module = sys.modules.get(name)
            if not issubclass(type(module), ModuleType) or name.partition(".")[0] == _PRODUCT:
                continue
            members = object.__getattribute__(module, "__dict__")  # a lazy module is not to be loaded by this
            for key, value in list(members.items()) if "__file__" in members else ():
                if id(value) in stand_ins and (name, key) not in own and not key.startswith("__"):
                    self._swaps.append((module, key, stand_ins[id(value)]))


EARLY_NAMES = EarlyNames()
