"""What libraries keep in a global `threading.local`, such as a connection. Importing this registers a substitute.

The main threads of all instances are one real thread. So what an instance puts there is taken out after its turn.
"""

import sys
import threading
from _thread import get_ident
from functools import partial
from importlib import _bootstrap
from types import ModuleType
from typing import Any

from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess

Data = dict[str, Any]


class MainThreadData:
    def __init__(self) -> None:
        self._searched: set[str] = set()
        self._module_count = 0
        self._found: dict[int, tuple[Data, Data]] = {}
        """By identity: what a `local` holds on the main thread, and a copy of what every instance begins with."""

    def refresh(self) -> None:
        """Before virtual time passes. The harness may have imported or used a library meanwhile."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            for name in sys.modules.keys() - self._searched:
                self.search(name)
        for data, usual in self._found.values():
            _replace(usual, data)

    def search(self, name: str) -> None:
        self._searched.add(name)
        module = sys.modules.get(name)
        if issubclass(type(module), ModuleType) and name.partition(".")[0] not in sys.stdlib_module_names:
            for value in list(object.__getattribute__(module, "__dict__").values()):  # a lazy module is not to load
                if issubclass(type(value), threading.local):
                    data = threading.local.__getattribute__(value, "__dict__")
                    self._found.setdefault(id(data), (data, dict(data)))

    def claim_changes(self, process: VirtualProcess) -> None:
        """At the end of its turn."""
        for key, (data, usual) in self._found.items():
            if (data or usual) and key not in process.settings and _identities(data) != _identities(usual):
                own = dict(data)
                _replace(data, usual)
                process.settings.claim(key, data.copy, partial(_replace, data))
                _replace(data, own)


def _identities(data: Data) -> dict[str, int]:
    return {name: id(value) for name, value in data.items()}


def _replace(data: Data, contents: Data) -> None:
    data.clear()
    data.update(contents)


MAIN_THREAD_DATA = MainThreadData()


@substitute(vars(_bootstrap)["_ModuleLockManager"], "__exit__")
def _end_import(state: TurnState, process: VirtualProcess, original: Any, manager: Any, *error: Any) -> None:
    """What a library has put there by the end of its import, a new process would find too."""
    original(manager, *error)
    if get_ident() == process.main.ident and not state.modules.owns(manager._name):
        MAIN_THREAD_DATA.search(manager._name)
