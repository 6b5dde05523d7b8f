"""The signals of a journey or of a drawn scenario. They may have values of their own, and follow from each other.

A flow says what one fixed signal does to a fresh fleet. So a case with such a signal is observed, and not predicted.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..contract import Contract
from ..contract.fields import ABSENT
from ..contract.keys.signal import USUAL
from ..errors import CannotTell
from . import phrases
from .case import Case
from .events import SendSignal, Stored
from .gherkin import Step, as_noun
from .phrase import Sentence

_ABSENT = "absent"


@dataclass(frozen=True)
class JourneySignal(SendSignal):
    kind = "journey-signal"
    values: str = ""
    """A line for each field that is not as in the contract: its path, a colon, and JSON or `absent`."""
    about: int = 0
    """The number of the signal that `earlier` leads to, from 1. With 0, it is the latest of each name."""
    noun: str = field(default="a signal", compare=False)

    def stored(self) -> Stored:
        return self.kind, self.name, json.dumps([self.values, self.about])

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target, "", *json.loads(detail))

    def sentence(self) -> Sentence:
        phrase = phrases.GETS_FOR if self.about else phrases.GETS
        return Sentence.of(phrase, noun=self.noun, name=self.name or USUAL, n=self.about)

    def as_step(self) -> Step:
        return replace(super().as_step(), doc_string=self.values)

    def with_doc_string(self, text: str) -> Self:
        return replace(self, values=text.strip())

    def __str__(self) -> str:
        return f"signal {self.name}".strip()


def journey_signal(contract: Contract, name: str, values: str = "", about: int = 0) -> JourneySignal:
    """With what the contract calls it."""
    description = (contract.signals[name] if name else contract.signal).description
    return JourneySignal(name, "", values, about, as_noun(description, "a signal" if name else "the usual signal"))


def is_a_journey(contract: Contract, case: Case) -> bool:
    """Nor does the flow describe the previous version, so a case with versions counts as one."""
    if case.previous is not None:
        return True
    signals = (event for event in case.timeline if isinstance(event, SendSignal))
    return any(isinstance(each, JourneySignal) or contract.earlier_of.get(each.name) for each in signals)


def write_values(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{path}: {_ABSENT if value is ABSENT else _as_json(value)}" for path, value in values.items())


def _as_json(value: Any) -> str:
    """What cannot be seen, or would break the line, is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def read_values(text: str) -> dict[str, Any]:
    values = {}
    for line in filter(None, map(str.strip, text.splitlines())):
        path, _, written = line.partition(": ")
        try:
            values[path] = ABSENT if written.strip() == _ABSENT else json.loads(written)
        except ValueError:
            wanted = f'a field, a colon, and JSON or {_ABSENT}, such as: guest: "Ada"'
            raise CannotTell(f"below a signal stands the line {line}; wanted {wanted}") from None
    return values
