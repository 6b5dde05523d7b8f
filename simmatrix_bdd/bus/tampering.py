"""How a fault gets between an instance and its broker."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..history.entries import Injection, Sighting
from .nats.protocol.wire import Publish


class Outlet(Protocol):
    """The way from a fault to the broker."""

    @property
    def random(self) -> random.Random: ...

    def send(self, message: Publish) -> None:
        """Pass a message on, and record it as published. Does nothing once the connection is gone."""

    def later(self, seconds: float, action: Callable[[], None]) -> None: ...


Tamperer = Callable[[Publish, Outlet], None]
"""Gets each message that an instance publishes, in place of the broker, and decides what the broker gets."""


@dataclass(frozen=True)
class Arrival:
    """A delivery that has not reached its instance yet. Only when it has is it in the history."""

    seen: Sighting
    let_through: Callable[[], None]
    """Safe on any thread."""
    hand_to: Callable[[str, bool], bool]
    """Takes any instance of the agent, and whether this is a second copy. False if that instance is not listening."""


Holder = Callable[[Arrival], None]
"""Gets each delivery, perhaps on another thread."""


class Connection(Protocol):
    """One connection of an instance, at its broker's end or at a proxy."""

    @property
    def random(self) -> random.Random: ...

    def pass_on(self, message: Publish, intercepted: int, injected: Injection | None) -> None:
        """Give the broker a message in place of the one with that id. Does nothing once the connection is gone."""

    def later(self, seconds: float, action: Callable[[], None]) -> None: ...


class Interception:
    """The outlet for one message. It marks what a fault sends, other than that message once, as the harness's own."""

    def __init__(self, connection: Connection, message: Publish, number: int) -> None:
        self.random = connection.random
        self._connection, self._message, self._number = connection, message, number
        self._sent = False

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self._connection.later(seconds, action)

    def send(self, message: Publish) -> None:
        injected: Injection | None = None
        if message != self._message:
            injected = "altered"
        elif self._sent:
            injected = "copy"
        self._sent = True
        self._connection.pass_on(message, self._number, injected)
