"""Multiplexes many connections over one pair of byte streams. It is also the relay container's program.

The relay gets this file as its script, so it imports nothing but the standard library.

Either end opens a channel with a request in JSON. The harness asks the relay to `listen` or to `dial`, and the relay
asks the harness to `take` each call. Neither end holds the other back, so one paused reader stalls no other channel.
"""

import asyncio
import itertools
import json
import struct
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

_HEADER = struct.Struct("!BII")
_OPEN, _DATA, _CLOSE = range(3)
Serve = Callable[["Channel", list[Any]], Awaitable[None]]


class Channel:
    def __init__(self, tunnel: "Tunnel", number: int) -> None:
        self.number = number
        self.arrived: asyncio.Queue[bytes | ConnectionError] = asyncio.Queue()
        self._tunnel = tunnel
        tunnel.channels[number] = self

    def send(self, data: bytes) -> None:
        """No bytes say that no more will follow."""
        self._tunnel.write(_DATA, self.number, data)

    async def receive(self) -> bytes:
        """Raises ConnectionError, with the other end's reason, once that has closed the channel."""
        data = await self.arrived.get()
        if isinstance(data, ConnectionError):
            raise data
        return data

    def close(self, reason: str = "") -> None:
        if self._tunnel.channels.pop(self.number, None):
            self._tunnel.write(_CLOSE, self.number, reason.encode())

    async def join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Carry a connection until both its directions have ended, or one breaks."""
        try:
            with closing(self), closing(writer):
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._carry_from(reader))
                    group.create_task(self._carry_to(writer))
        except* OSError:
            pass

    async def _carry_from(self, reader: asyncio.StreamReader) -> None:
        while data := await reader.read(65536):
            self.send(data)
        self.send(b"")

    async def _carry_to(self, writer: asyncio.StreamWriter) -> None:
        while data := await self.receive():
            writer.write(data)
            await writer.drain()
        writer.write_eof()


class Tunnel:
    def __init__(self, output: asyncio.WriteTransport, serve: Serve, *, first: int) -> None:
        """One end numbers its channels from 1 and the other from 2. `serve` gets each request of the other end."""
        self.channels: dict[int, Channel] = {}
        self._output = output
        self._serve = serve
        self._numbers = itertools.count(first, 2)
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended = False

    def write(self, kind: int, number: int, data: bytes) -> None:
        if not self._output.is_closing():
            self._output.write(_HEADER.pack(kind, number, len(data)) + data)

    def open(self, *request: object) -> Channel:
        if self._ended:
            raise ConnectionError("the relay has ended")
        channel = Channel(self, next(self._numbers))
        self.write(_OPEN, channel.number, json.dumps(request).encode())
        return channel

    async def run(self, reader: asyncio.StreamReader) -> None:
        """Until the other end is gone."""
        with suppress(asyncio.IncompleteReadError):
            while True:
                kind, number, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
                self._take(kind, number, await reader.readexactly(size))
        self._ended = True
        for number in list(self.channels):
            self._take(_CLOSE, number, b"the relay has ended")

    def _take(self, kind: int, number: int, data: bytes) -> None:
        if kind == _OPEN:
            task = asyncio.create_task(self._answer(Channel(self, number), json.loads(data)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif number in self.channels and kind == _DATA:
            self.channels[number].arrived.put_nowait(data)
        elif number in self.channels:
            self.channels.pop(number).arrived.put_nowait(ConnectionError(data.decode()))

    async def _answer(self, channel: Channel, request: list[Any]) -> None:
        with closing(channel):
            try:
                await self._serve(channel, request)
            except OSError as error:
                channel.close(str(error))


async def _relay() -> None:
    async def dial(channel: Channel, address: str, port: int) -> None:
        connection = await asyncio.open_connection(address, port)
        channel.send(b"connected")
        await channel.join(*connection)

    async def listen(channel: Channel, address: str, port: int) -> None:
        """Answers with the port, and listens until the channel is closed."""

        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            await tunnel.open("take", channel.number, writer.get_extra_info("peername")[0]).join(reader, writer)

        with closing(await asyncio.start_server(accept, address, port, backlog=1024)) as server:
            channel.send(b"%d" % server.sockets[0].getsockname()[1])
            await channel.receive()

    async def serve(channel: Channel, request: list[Any]) -> None:
        verb, address, port = request
        await {"dial": dial, "listen": listen}[verb](channel, address, port)

    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    tunnel = Tunnel(output, serve, first=2)
    await tunnel.run(reader)


if __name__ == "__main__":
    asyncio.run(_relay())
