"""Faults beyond "down". Each module that defines `FAULT` is one fault, and has its name."""

import pkgutil
from importlib import import_module

from ..scenario.events import Event, Strike
from ..scenario.phrase import Sentence
from ..scenario.phrases import say_plain_event
from .base import Fault

_MODULES = {info.name: import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)}
FAULTS: dict[str, type[Fault]] = {name: module.FAULT for name, module in _MODULES.items() if hasattr(module, "FAULT")}


def say_event(event: Event) -> Sentence:
    """The step that makes this event happen."""
    if not isinstance(event, Strike):
        return say_plain_event(event)
    fault = FAULTS[event.fault]
    phrase = fault.named_phrase if fault.named_phrase and event.detail else fault.phrase
    return Sentence.of(phrase, **{name: event.target if name == "agent" else event.detail for name in phrase.fields})
