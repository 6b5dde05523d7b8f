"""The base of the two ways in which a consumer hands out messages: push and pull."""

from typing import Protocol

from ...protocol.wire import Publish
from ..jetstream.base import Json
from ..jetstream.headers import status
from .cursor import Cursor


class Source(Protocol):
    """The consumer."""

    name: str
    config: Json
    cursor: Cursor
    number: int

    def go_on(self) -> None: ...

    def deliverable(self) -> int: ...

    def retire(self) -> None:
        """Nobody has used it for its `inactive_threshold`."""


class ConsumerOutlet(Protocol):
    def is_open(self) -> bool: ...

    def send(self, message: Publish, cause: int) -> bool:
        """Whether somebody was there to take it."""

    def rest(self, *, is_drained: bool) -> None:
        """Nothing more can be delivered just now: all is out, or else too much is unacknowledged."""

    def pull(self, inbox: str, body: bytes) -> None: ...

    def follow_interest(self) -> None:
        """A subscription began or ended somewhere."""

    def note_ack(self) -> None: ...

    def note_update(self, old: Json) -> None: ...

    def close(self) -> None: ...

    def info(self) -> Json: ...


def heartbeat(source: Source, subject: str, more: Json | None = None) -> Publish:
    position = {"Nats-Last-Consumer": source.number, "Nats-Last-Stream": source.cursor.next_seq - 1}
    return status(subject, "100 Idle Heartbeat", position | (more or {}))
