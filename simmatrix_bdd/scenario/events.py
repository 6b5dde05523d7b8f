"""What can happen to a fleet. A case's timeline is a sequence of these events and of faults, which are events too.

Each knows the step that asks for it, and the form in which results and case ids keep it.
"""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

from ..contract.keys.stubs import StubMode
from . import phrases
from .gherkin import Step
from .phrase import Phrase, Sentence

Stored = tuple[str, str, str]
"""An event's kind, its target and a detail. This is a released format, and case ids are made from it."""


@dataclass(frozen=True)
class Event:
    kind: ClassVar[str]
    phrase: ClassVar[Phrase]
    keyword: ClassVar[str] = "When"
    is_marked_where_it_strikes: ClassVar[bool] = False
    """Its step only announces it."""
    takes_asks: ClassVar[bool] = False
    """It has to see what the agents ask of each other, on connections that they may open as they start."""
    changes_versions: ClassVar[bool] = False

    def stored(self) -> Stored:
        return self.kind, "", ""

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls()

    def sentence(self) -> Sentence:
        """The words of the step that asks for it."""
        return Sentence.of(self.phrase, **vars(self))

    def as_step(self) -> Step:
        return Step(self.keyword, str(self.sentence()))

    def with_doc_string(self, text: str) -> Self:
        """With what stands below its step."""
        return self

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

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target, detail)

    def sentence(self) -> Sentence:
        return Sentence.of(phrases.NAMED_SIGNAL, name=self.name) if self.name else Sentence.of(phrases.SIGNAL)


@dataclass(frozen=True)
class _Counted(Event):
    n: int

    def stored(self) -> Stored:
        return self.kind, "", str(self.n)

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(int(detail))


class SendSignals(_Counted):
    """The usual signal, n times in a row."""

    kind, phrase = "signals", phrases.SIGNALS

    def __str__(self) -> str:
        return f"{self.n} signals"


class Chaos(_Counted):
    """Draws n faults, and sends a signal under each."""

    kind, phrase = "chaos", phrases.CHAOS


@dataclass(frozen=True)
class Targeted(Event):
    target: str
    """An agent, or one instance."""

    def stored(self) -> Stored:
        return self.kind, self.target, ""

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target)

    def sentence(self) -> Sentence:
        return Sentence.of(self.phrase, agent=self.target)


class Stop(Targeted):
    kind, phrase = "stop", phrases.STOP


class Kill(Targeted):
    kind, phrase = "kill", phrases.KILL


class Start(Targeted):
    kind, phrase = "start", phrases.START


class Cut(Targeted):
    kind, phrase = "cut", phrases.CUT


class Reconnect(Targeted):
    kind, phrase = "reconnect", phrases.RECONNECT


class Resume(Targeted):
    kind, phrase = "resume", phrases.RESUME


class Lift(Targeted):
    """A fault ends. Only a history has this: in a timeline, `Resume` and `Heal` bring it about."""

    kind = "lift"


@dataclass(frozen=True)
class SetStub(Event):
    kind, phrase = "stub", phrases.STUB_BECOMES
    stub: str
    mode: StubMode

    def stored(self) -> Stored:
        return self.kind, self.stub, self.mode

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target, cast(StubMode, detail))

    def __str__(self) -> str:
        return f"{self.stub} {self.mode}"


class Heal(Event):
    kind, phrase = "heal", phrases.HEAL


@dataclass(frozen=True)
class Recover(Event):
    kind, keyword = "recover", "Then"
    signal: str = ""
    """The name of the fresh signal. Empty for the usual one."""

    def stored(self) -> Stored:
        return self.kind, "", self.signal

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(detail)

    def sentence(self) -> Sentence:
        return Sentence.of(phrases.RECOVER_NAMED, name=self.signal) if self.signal else Sentence.of(phrases.RECOVER)


SIGNAL, HEAL, RECOVER = SendSignal(), Heal(), Recover()
