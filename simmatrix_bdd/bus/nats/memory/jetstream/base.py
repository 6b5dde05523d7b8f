"""The types, errors and limits that all parts of the in-memory JetStream use."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from ...protocol.wire import Publish

Json = dict[str, Any]
SECOND = 10**9
MILLISECOND = 10**6


class ApiError(Exception):
    """As nats-server would answer."""

    def __init__(self, status: int, code: int, description: str) -> None:
        self.answer: Json = {"error": {"code": status, "err_code": code, "description": description}}


class Unsupported(Exception):
    """Its text names the feature."""


class Carrier(Protocol):
    """The brokers, as JetStream needs them."""

    def wall_ns(self) -> int: ...

    def later(self, seconds: float, action: Callable[[], None]) -> None: ...

    def has_interest(self, subject: str) -> bool: ...

    def has_subscription(self, subject: str, queue: str) -> bool:
        """To exactly that subject, in exactly that queue group. A wildcard that covers it does not count."""

    def send(self, address: str, message: Publish, cause: int) -> None:
        """To those who subscribe to `address`, which need not be the message's subject."""

    def announce(self, subject: str, payload: bytes) -> None:
        """As if it had been published, so streams take it too."""


class Timer:
    """Calls its action once, unless it is stopped or started anew before that."""

    def __init__(self, carrier: Carrier, action: Callable[[], None]) -> None:
        self._carrier, self._action = carrier, action
        self.due: int | None = None
        """On the wall clock, while it runs."""
        self._starts = 0

    def start(self, nanoseconds: int) -> None:
        self._starts += 1
        self.due = self._carrier.wall_ns() + nanoseconds
        self._carrier.later(max(0, nanoseconds) / SECOND, partial(self._ring, self._starts))

    def stop(self) -> None:
        self.due = None

    def _ring(self, start: int) -> None:
        if self.due is not None and start == self._starts:
            self.due = None
            self._action()


def timestamp(nanoseconds: int) -> str:
    if not nanoseconds:
        return "0001-01-01T00:00:00Z"
    return f"{datetime.fromtimestamp(nanoseconds // SECOND, UTC):%Y-%m-%dT%H:%M:%S}.{nanoseconds % SECOND:09}Z"


def without_empty(answer: Json) -> Json:
    """A server leaves many fields out of its answers while they are zero."""
    return {key: value for key, value in answer.items() if value}
