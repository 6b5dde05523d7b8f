"""The placeholder `earlier`: the payloads and answers of the signals that have been sent."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..contract import Contract
from ..contract.keys.signal import USUAL, earlier_parts, signal_name
from ..errors import CannotTell, PointMissed
from ..history.record import History


class EarlierMissing(PointMissed):
    """A signal cannot be sent, since an earlier one has not given it what it needs."""


@dataclass
class _Sent:
    name: str
    id: int
    """In the history."""
    payload: Any
    follows: "dict[str, _Sent]" = field(default_factory=dict)


class EarlierSignals:
    """They go by their numbers in the scenario, from 1, also where a run sends them in another order."""

    def __init__(self, contract: Contract, history: History) -> None:
        self._contract, self._history = contract, history
        self._sent: dict[int, _Sent] = {}

    def add(self, number: int, name: str, about: int, payload: Any) -> None:
        """The history's latest signal."""
        self._sent[number] = _Sent(name, self._history.signals[-1].id, payload, self._meant(number, about))

    def values_for(self, number: int, name: str, about: int) -> dict[str, dict[str, Any]]:
        """Raises EarlierMissing if an earlier signal has not come, or has no answer."""
        if about and about not in self._sent:
            raise EarlierMissing(f"signal {about} has not been sent yet")
        meant, found = self._meant(number, about), dict[str, dict[str, Any]]()
        for spelled, part in sorted(earlier_parts(self._contract.signal_named(name or None))):
            if not (sent := meant.get(signal_name(spelled))):
                raise EarlierMissing(f'the signal "{name}" can only follow "{spelled}", which has not been sent')
            found.setdefault(spelled, {})[part] = sent.payload if part == "payload" else self._answer(sent, name)
        return found

    def _meant(self, number: int, about: int) -> dict[str, _Sent]:
        meant = {sent.name: sent for earlier, sent in sorted(self._sent.items()) if earlier < number}
        if chosen := self._sent.get(about):
            meant |= chosen.follows | {chosen.name: chosen}
        return meant

    def _answer(self, sent: _Sent, follower: str) -> Any:
        answer = self._history.answers.get(sent.id)
        if not answer or not answer.instance:
            raise EarlierMissing(
                f'the signal "{follower}" needs the answer to "{sent.name or USUAL}", and there is none'
            )
        return as_value(answer.body)

    def why_unfilled(self, number: int, name: str, about: int, cause: Exception) -> CannotTell:
        """An earlier signal may have been refused, or have lacked a field, and then this one makes no sense."""
        meant, lines = self._meant(number, about), []
        for earlier in self._contract.earlier_of[name]:
            if answer := self._history.answers.get(meant[earlier].id):
                lines.append(f'"{earlier or USUAL}" got {answer.summary}: {answer.body.decode(errors="replace"):.200}')
        return EarlierMissing(f'the signal "{name}": {cause}', *lines)


def as_value(body: bytes) -> Any:
    """JSON, or else text."""
    try:
        return json.loads(body)
    except ValueError:
        return body.decode(errors="replace").strip()
