"""One relayed connection, between an instance and a server. What follows a protocol does no I/O of its own."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from .relay_thread import Stream

_CHUNK = 65_536


class Line(Protocol):
    """Both connections of a relay."""

    def to_client(self, data: bytes) -> None: ...

    def to_server(self, data: bytes) -> None: ...

    def break_off(self) -> None:
        """Closes both, after what has been sent."""

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        """On the agents' clock."""


class Conversation:
    """Passes all on, until a subclass overrides a method."""

    keeps_client_waiting = False
    """The client's connection stays open when the server's has ended."""

    def __init__(self, line: Line) -> None:
        self.line = line

    def from_client(self, data: bytes) -> None:
        self.line.to_server(data)

    def from_server(self, data: bytes) -> None:
        self.line.to_client(data)

    def has_ended(self) -> None:
        """Both connections are gone."""


class _StreamLine:
    def __init__(self, client: asyncio.StreamWriter, server: asyncio.StreamWriter) -> None:
        self._client, self._server = client, server

    def to_client(self, data: bytes) -> None:
        if not self._client.is_closing():
            self._client.write(data)

    def to_server(self, data: bytes) -> None:
        if not self._server.is_closing():
            with suppress(RuntimeError):  # the client has hung up meanwhile, and the server has been told
                self._server.write(data)

    def break_off(self) -> None:
        self._client.close()
        self._server.close()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_later(seconds, action)


async def converse(begin: Callable[[Line], Conversation], client: Stream, server: Stream) -> None:
    """What a `RelayThread` serves a caller with. It ends when the server has nothing more to say."""
    conversation = begin(_StreamLine(client[1], server[1]))

    async def listen_to_client() -> None:
        await _read(client[0], conversation.from_client)
        with suppress(OSError):
            if not server[1].is_closing():
                server[1].write_eof()

    try:
        async with asyncio.TaskGroup() as group:
            listening = group.create_task(listen_to_client())
            await _read(server[0], conversation.from_server)
            if not conversation.keeps_client_waiting:
                listening.cancel()
    finally:
        conversation.has_ended()


async def _read(source: asyncio.StreamReader, take: Callable[[bytes], None]) -> None:
    with suppress(OSError):
        while data := await source.read(_CHUNK):
            take(data)
