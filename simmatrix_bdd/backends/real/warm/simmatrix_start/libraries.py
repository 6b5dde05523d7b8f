"""Telling a library's module from one of the agent's own."""

import os

_INSTALLED = ("site-packages", "dist-packages")
_STANDARD = os.path.dirname(os.__file__) + os.sep


class Libraries:
    def __init__(self, folders: list[str], own_names: list[str]) -> None:
        """`folders` are where the interpreter's libraries lie. `own_names` are the agent's, wherever they lie."""
        self._folders = tuple(folder + os.sep for folder in folders)
        self._own_names = set(own_names)

    def has(self, name: str, file: str | None) -> bool:
        if name in self._own_names or name.partition(".")[0] in self._own_names or name == "__main__":
            return False
        return not file or file.startswith(("<", *self._folders))

    def has_module(self, name: str, module: object) -> bool:
        names = names_of(module)
        file = names.get("__file__") or next(iter(getattr(module, "__path__", ()) if "__path__" in names else ()), None)
        return self.has(name, str(file or ""))


def is_standard(file: str) -> bool:
    return file.startswith(("<frozen", _STANDARD)) and not any(folder in file for folder in _INSTALLED)


def names_of(module: object) -> dict[str, object]:
    """Without waking a module that loads itself when it is first looked at."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), type(os)) else {}
