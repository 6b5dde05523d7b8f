"""The troubles of `survives`, as events. Each happens at one point, and then the fleet is whole again.

An input is named by its subject, as the contract spells it, and by its number among those that reach the agent there
from now on. Those troubles that wait for an input stand before the signal that brings it.
"""

import json
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from .events import Event, Start, Stored

Copy = Literal[
    "at once",
    "at once and to another instance",
    "once all has settled",
    "once all has settled and to another instance",
    "after a restart",
]
COPIES: tuple[Copy, ...] = get_args(Copy)
StepKind = Literal["query", "publish", "commit", "call", "file"]


@dataclass(frozen=True)
class Trouble(Event):
    def stored(self) -> Stored:
        details = asdict(self)
        return self.kind, details.pop("agent", ""), json.dumps(details)


@dataclass(frozen=True)
class AtInput(Trouble):
    agent: str
    n: int
    subject: str


@dataclass(frozen=True)
class Repeat(AtInput):
    kind = "repeat"
    when: Copy


@dataclass(frozen=True)
class Swap(AtInput):
    kind = "swap"
    k: int
    other: str


@dataclass(frozen=True)
class Meet(AtInput):
    kind = "meet"
    k: int
    other: str


class RestartBefore(AtInput):
    kind = "restart"


class RestartDuring(AtInput):
    kind = "restart-during"


@dataclass(frozen=True)
class RestartAfter(AtInput):
    kind = "restart-after"
    effect: str
    k: int


@dataclass(frozen=True)
class Stall(AtInput):
    kind = "stall"
    k: int
    """Of the commit."""


@dataclass(frozen=True)
class Crash(AtInput):
    kind = "crash"
    side: Literal["before", "after"]
    effect: str
    k: int


Interruption = Crash | RestartDuring | RestartAfter
"""They end an instance in the middle of an input, which core NATS does not send again."""


class Lose(AtInput):
    kind = "lose"


@dataclass(frozen=True)
class Postpone(AtInput):
    kind = "postpone"
    duration: str


@dataclass(frozen=True)
class Gather(Trouble):
    kind = "gather"
    agent: str
    n: int
    """Of signals."""
    subject: str


@dataclass(frozen=True)
class AtOnce(Trouble):
    kind = "at-once"
    n: int


@dataclass(frozen=True)
class OneByOne(Trouble):
    """Shows which effects each input has. No step says it."""

    kind = "one-by-one"
    agent: str


@dataclass(frozen=True)
class BrokerOutage(Trouble):
    kind = "outage"
    agent: str
    duration: str


@dataclass(frozen=True)
class Idle(Trouble):
    kind = "idle"
    duration: str


@dataclass(frozen=True)
class Departure(Trouble):
    """From the plain order of the in-process backend. What it numbers is counted from the first signal."""

    instance: str


@dataclass(frozen=True)
class HeldUp(Departure):
    kind = "held-up"
    step: StepKind
    k: int


@dataclass(frozen=True)
class Diverted(Departure):
    kind = "diverted"
    k: int


@dataclass(frozen=True)
class StartInOutage(Start):
    kind = "start-in-outage"
    duration: str

    def stored(self) -> Stored:
        return self.kind, self.target, self.duration


TROUBLES = (
    Repeat,
    Swap,
    Meet,
    RestartBefore,
    RestartDuring,
    RestartAfter,
    Stall,
    Crash,
    Lose,
    Postpone,
    Gather,
    AtOnce,
    BrokerOutage,
    Idle,
    HeldUp,
    Diverted,
)
