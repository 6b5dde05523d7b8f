"""The entries of a history. Each has an id, and points to the entry that led to it.

action -> signal -> delivery -> message -> delivery -> message ...
"""

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..bus.nats.protocol import words
from ..scenario.events import Chaos, Event, Lift

HARNESS = "simmatrix"
"""The sender of signals and injected messages. No instance has this name, because theirs end in a number."""

Injection = Literal["signal", "foreign", "copy", "altered"]
"""What the harness made: a signal; a message that no signal leads to; a copy of an agent's, or one with other bytes."""


@dataclass(frozen=True, slots=True)
class SeenMessage:
    """A message as a backend saw it pass between an instance and its broker."""

    time: float
    """Seconds since the case began."""
    instance: str
    subject: str
    payload: bytes
    reply: str = ""
    headers: bytes = b""

    def json(self) -> Any:
        """The payload as JSON; `None` when it is not."""
        try:
            return json.loads(self.payload)
        except (ValueError, RecursionError):
            return None


@dataclass(frozen=True, slots=True, kw_only=True)
class Effect(SeenMessage):
    id: int
    channel: str
    """Its subject as the contract spells it, where a token may be `*`. Counts go by this."""
    cause: int | None
    """The id of the entry that led to it, where that is known."""
    signal: int | None
    """The id of the signal that it follows from. `None` for heartbeats, and for what follows from a foreign message."""
    disturbed: bool
    """It is, or follows from, something that the harness made other than a signal."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message(Effect):
    """`instance` published it. Its cause is a delivery, an action, or the message that a fault had intercepted."""

    injected: Injection | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery(Effect):
    """Its broker handed a message, which is the cause, to `instance`."""

    @property
    def is_no_responders(self) -> bool:
        """The broker's own answer to a request that nobody took. Its cause is that request."""
        return words.says_no_responders(self.headers)


@dataclass(frozen=True, slots=True)
class Exchange:
    """What a stub made of a call."""

    stub: str
    line: str
    """The method and the path."""
    status: int
    is_taken: bool
    """It had its effect: the route is counted, the stub was not failing, and no idempotency key was repeated."""
    route: str = ""
    """As the contract spells it. Empty unless the stub did what the route says."""

    @property
    def path(self) -> str:
        return self.line.partition(" ")[2]


@dataclass(frozen=True, slots=True, kw_only=True)
class Call(Effect):
    """`instance` called a stub. `payload` is the body, and `headers` all that came before it."""

    exchange: Exchange


@dataclass(frozen=True, slots=True)
class Answer:
    """What came back for a signal that was sent by HTTP, by command or as a request."""

    time: float
    accepted: bool
    summary: str
    """Such as "status 201", or why nothing came."""
    instance: str | None = None
    """Who answered."""
    status: int | None = None
    """The HTTP status, the command's exit status, or a NATS service's error code."""
    body: bytes = b""


@dataclass(frozen=True, slots=True)
class Action:
    """Something that the harness did to the fleet."""

    id: int
    time: float
    event: Event
    text: str
    under_faults: bool = False
    """From now on, some fault is in force."""
    incomplete: bool = False
    """From now on, an instance is stopped or a host cut off, beyond what the case began with."""
    begins_a_fault: bool = False
    """Its event is one of the faults that chaos can draw."""

    @property
    def kind(self) -> str:
        """That of its event; `chaos` where a fault begins or ends."""
        return Chaos.kind if self.begins_a_fault or isinstance(self.event, Lift) else self.event.kind

    @property
    def target(self) -> str:
        return self.event.stored()[1]


class Place(NamedTuple):
    """A line of an agent's own code."""

    file: str
    line: int
    mark: int
    """The id of the mark for which it was there."""
    caller: "Place | None" = None
    """The next such line up the stack."""


MarkKind = Literal["write", "commit", "publish", "ack", "call", "trouble", "life"]


@dataclass(slots=True)
class Mark:
    """What only the reader of a failure needs: a commit, a trouble as it strikes, a restart or an exit.

    That of a write, a publish, an ack or a call only tells its place.
    """

    id: int
    time: float
    instance: str
    """Of a trouble that is about no one instance: its agent, or nothing."""
    kind: MarkKind
    text: str
    place: Place | None = None
    waits_for_effect: bool = False
    """Of a trouble: it strikes right after the message or the call that the instance is about to send."""


@dataclass(frozen=True, slots=True)
class Rest:
    """A time in which the harness only waited: to see that nothing more happened, or for something that never came."""

    began: float
    ended: float
    is_watch: bool
    """It is `bus.watch`, and not the calm that every event needs."""
