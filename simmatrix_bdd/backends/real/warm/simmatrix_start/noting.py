"""An agent's first start, in a fresh interpreter that writes down what the agent imports.

A line is `library NAME` or `own NAME`. No library is noted once the agent has changed what an import may depend on,
because importing that library ahead would do it before the change.
"""

import os
import sys
from _operator import is_

from . import program
from .libraries import Libraries, is_standard, names_of

_IMPORT_SYSTEM = sys.modules["_frozen_importlib"]
_CANARY = "simmatrix.canary"


class ImportConditions:
    """As they were at one moment: the variables, the folder, and the names in each library's modules."""

    def __init__(self, libraries: Libraries) -> None:
        self._variables, self._folder = dict(os.environ), os.getcwd()
        spaces = [names_of(module) for name, module in list(sys.modules.items()) if name != "__main__"]
        spaces = [each for each in spaces if libraries.has(str(each.get("__name__")), _file_of(each))]
        self._spaces = [(space, space.copy()) for space in spaces]
        # Configuring logging can switch off the loggers that exist by then, and no others.
        self._logger = sys.modules["logging"].getLogger(_CANARY) if "logging.config" in sys.modules else None
        self._logger_class = names_of(sys.modules.get("logging")).get("_loggerClass")

    def have_changed(self) -> bool:
        if self._variables != dict(os.environ) or self._folder != os.getcwd():
            return True
        if self._logger and self._logger.disabled:
            return True
        if self._logger_class is not names_of(sys.modules.get("logging")).get("_loggerClass"):
            return True
        return any(_is_patched(space, before) for space, before in self._spaces)


def _file_of(space: dict[str, object]) -> str:
    return str(space.get("__file__") or "")


def _is_patched(space: dict[str, object], before: dict[str, object]) -> bool:
    """The standard library keeps what it has looked up in public names, so only its functions and classes count."""
    if all(map(is_, space.values(), before.values())):
        return False
    changed = [old for name, old in before.items() if not name.startswith("_") and space.get(name) is not old]
    return any(map(callable, changed)) if is_standard(_file_of(space) or "<frozen") else bool(changed)


class Notes:
    def __init__(self, file: str, libraries: Libraries) -> None:
        self._file, self._libraries = file, libraries
        self._conditions = ImportConditions(libraries)
        self._is_spoiled = False
        self._load = _IMPORT_SYSTEM._find_and_load

    def begin(self) -> None:
        def load(name: str, importer: object) -> object:
            is_outermost = self._before(name)
            module = self._load(name, importer)
            self._after(name, module, is_outermost)
            return module

        # Under this file name, tracebacks and warnings skip the frame as they do the import system's own.
        load.__code__ = load.__code__.replace(co_filename=self._load.__code__.co_filename)
        vars(_IMPORT_SYSTEM)["_find_and_load"] = load

    def _before(self, name: str) -> bool:
        if self._is_spoiled or name in sys.modules or self._is_inside_library():
            return False
        self._is_spoiled = self._conditions.have_changed()
        return not self._is_spoiled

    def _after(self, name: str, module: object, is_outermost: bool) -> None:
        if not self._libraries.has_module(name, module):
            self._write(f"own {name}")
        elif is_outermost:
            self._write(f"library {name}")
            self._conditions = ImportConditions(self._libraries)

    def _is_inside_library(self) -> bool:
        frame = sys._getframe().f_back
        while frame:
            code = frame.f_code
            if code.co_name == "<module>" and self._libraries.has(
                frame.f_globals.get("__name__", ""), code.co_filename
            ):
                return True
            frame = frame.f_back
        return False

    def _write(self, line: str) -> None:
        """The harness takes the file away once the agent has connected."""
        try:
            descriptor = os.open(self._file, os.O_WRONLY | os.O_APPEND)
        except OSError:
            vars(_IMPORT_SYSTEM)["_find_and_load"] = self._load
            return
        os.write(descriptor, f"{line}\n".encode())
        os.close(descriptor)


def main() -> None:
    file, folders, own_names, *words = sys.argv[2:]
    Notes(file, Libraries(folders.split(os.pathsep), own_names.split())).begin()
    program.run(words)
