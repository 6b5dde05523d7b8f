"""What can happen to a fleet. A case's timeline is a sequence of these, and one interpreter carries them out."""

from dataclasses import dataclass
from typing import ClassVar

from ..contract.keys.stubs import StubMode

Stored = tuple[str, str, str]
"""An event as results and case ids have it: its kind, its target and a detail."""


@dataclass(frozen=True)
class Event:
    kind: ClassVar[str]

    def stored(self) -> Stored:
        return self.kind, "", ""

    def __str__(self) -> str:
        kind, target, _ = self.stored()
        return f"{kind} {target}".strip()


@dataclass(frozen=True)
class SendSignal(Event):
    kind = "signal"
    name: str = ""
    """Empty for the usual signal."""
    changes: str = ""
    """A JSON object whose keys replace those of the payload."""

    def stored(self) -> Stored:
        return self.kind, self.name, self.changes


@dataclass(frozen=True)
class SendSignals(Event):
    """The usual signal, again and again."""

    kind = "signals"
    count: int

    def stored(self) -> Stored:
        return self.kind, "", str(self.count)

    def __str__(self) -> str:
        return f"{self.count} signals"


@dataclass(frozen=True)
class Targeted(Event):
    target: str
    """An agent, or one instance."""

    def stored(self) -> Stored:
        return self.kind, self.target, ""


class Stop(Targeted):
    kind = "stop"


class Kill(Targeted):
    kind = "kill"


class Start(Targeted):
    kind = "start"


class Cut(Targeted):
    kind = "cut"


class Reconnect(Targeted):
    kind = "reconnect"


class Resume(Targeted):
    kind = "resume"


class Lift(Targeted):
    """A fault ends. Only a history has this: in a timeline, `Resume` and `Heal` bring it about."""

    kind = "lift"


@dataclass(frozen=True)
class SetStub(Event):
    kind = "stub"
    stub: str
    mode: StubMode

    def stored(self) -> Stored:
        return self.kind, self.stub, self.mode

    def __str__(self) -> str:
        return f"{self.stub} {self.mode}"


@dataclass(frozen=True)
class Strike(Event):
    """A fault begins."""

    fault: str
    target: str
    detail: str = ""

    def stored(self) -> Stored:
        return self.fault, self.target, self.detail


@dataclass(frozen=True)
class Chaos(Event):
    kind = "chaos"
    intensity: int

    def stored(self) -> Stored:
        return self.kind, "", str(self.intensity)


class Heal(Event):
    kind = "heal"


@dataclass(frozen=True)
class Recover(Event):
    kind = "recover"
    signal: str = ""
    """The name of the fresh signal. Empty for the usual one."""

    def stored(self) -> Stored:
        return self.kind, "", self.signal


SIGNAL, HEAL, RECOVER = SendSignal(), Heal(), Recover()
