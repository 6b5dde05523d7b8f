"""Every kind of fault, found by importing the files of chaos/ and troubles/."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from ..scenario import events, journey
from . import chaos, troubles
from .base import ChaosFault, Fault


def _kinds_in(*modules: ModuleType) -> Iterator[tuple[str, Any]]:
    for module in modules:
        for member in vars(module).values():
            is_event = isinstance(member, type) and issubclass(member, events.Event)
            if is_event and member.__module__ == module.__name__ and "kind" in vars(member):
                yield member.kind, member


def _files_of(package: ModuleType) -> list[ModuleType]:
    return [import_module(f"{package.__name__}.{file.name}") for file in pkgutil.iter_modules(package.__path__)]


CHAOS_FAULTS: dict[str, type[ChaosFault]] = dict(_kinds_in(*_files_of(chaos)))
TROUBLES: dict[str, type[Fault]] = dict(_kinds_in(*_files_of(troubles)))
_EVENTS: dict[str, type[events.Event]] = dict(_kinds_in(events, journey)) | CHAOS_FAULTS | TROUBLES


def read_event(kind: str, target: str, detail: str) -> events.Event:
    """The reverse of `Event.stored`."""
    return _EVENTS[kind].from_stored(target, detail)
