"""Runs the relay container, which forwards connections between the run's network and this machine.

All its traffic goes over its standard input and output, which the engine carries. So it needs no route between the
containers and this machine, and no open port on either side of one.
"""

import asyncio
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from socket import socket
from typing import Any

from docker import APIClient

from ....bus.nats.real.broker import PATIENCE
from ....errors import CannotTell
from ....network.relay_thread import RelayThread
from ..engine.attached import Attached
from ..engine.client import Json, remove_container, trying
from ..engine.turns import turn_to_leave
from .relay_image import SCRIPT, VARIABLE
from .tunnel import Channel, Tunnel

_ENGINE_HEADER = struct.Struct("!B3xI")
_STDOUT = 1
Locate = Callable[[str], int | None]
"""The loopback port of this machine that a caller's IP address is led to. It is called on a thread of its own."""


class Relay:
    def __init__(self, api: APIClient, name: str, config: Json, relay_thread: RelayThread) -> None:
        """`config` gives its image, its labels and its place in a network."""
        self.name = name
        self._api = api
        self._config = config
        self._relay_thread = relay_thread
        self._listeners: dict[int, Locate] = {}
        self._errors = b""
        self._removed = False

    def start(self) -> None:
        limits = {"CapDrop": ["ALL"], "CapAdd": ["NET_BIND_SERVICE"], "LogConfig": {"Type": "none"}}
        config = self._config | {
            "Entrypoint": ["python3", "-BS", "-c", SCRIPT.read_text("utf-8")],
            "OpenStdin": True,
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "HostConfig": self._config["HostConfig"] | limits,
        }
        with trying(f"start the relay ({VARIABLE} can name any image with Python 3.11 or later)"):
            self._api.create_container_from_config(config, self.name)
            with closing(Attached(self._api, self.name, with_stdin=True)) as stream:
                self._api.start(self.name)
                self._relay_thread.call(self._connect(stream.own_socket()))

    async def _connect(self, attached: socket) -> None:
        reader, writer = await asyncio.open_connection(sock=attached)
        self._tunnel = Tunnel(writer.transport, self._take_call, first=1)
        self._following = asyncio.create_task(self._follow(reader, writer))

    async def _follow(self, engine: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        output = asyncio.StreamReader()
        running = asyncio.create_task(self._tunnel.run(output))
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while True:
                stream, size = _ENGINE_HEADER.unpack(await engine.readexactly(_ENGINE_HEADER.size))
                data = await engine.readexactly(size)
                if stream == _STDOUT:
                    output.feed_data(data)
                else:
                    self._errors = (self._errors + data)[-2000:]
        if not self._removed:
            self._relay_thread.fail(f"the relay container has ended.{self._last_output()}")
        output.feed_eof()
        await running

    def _last_output(self) -> str:
        return f" Its last output:\n{self._errors.decode(errors='replace')}" if self._errors else ""

    @contextmanager
    def listening(self, address: str, port: int, locate: Locate) -> Iterator[int]:
        """Take calls in the relay's container. Yields the port, which is a free one if `port` is 0."""
        try:
            channel, port = self._relay_thread.call(self._listen(address, port, locate))
        except OSError as error:
            cause = str(error) or f"it did not answer within {PATIENCE:g}s"
            raise CannotTell(f"the relay cannot listen on {address}:{port}: {cause}.{self._last_output()}") from None
        try:
            yield port
        finally:
            self._relay_thread.call(self._stop_listening(channel))

    async def _listen(self, address: str, port: int, locate: Locate) -> tuple[Channel, int]:
        channel = self._tunnel.open("listen", address, port)
        self._listeners[channel.number] = locate
        return channel, int(await asyncio.wait_for(channel.receive(), PATIENCE))

    async def _stop_listening(self, channel: Channel) -> None:
        del self._listeners[channel.number]
        channel.close()

    async def _take_call(self, channel: Channel, request: list[Any]) -> None:
        _, listener, caller = request
        if (locate := self._listeners.get(listener)) and (port := await asyncio.to_thread(locate, caller)):
            await channel.join(*await asyncio.open_connection("127.0.0.1", port))

    async def dial(self, address: str, port: int) -> Channel:
        """On the relay thread's loop. Raises OSError if nothing takes the call."""
        channel = self._tunnel.open("dial", address, port)
        try:
            await channel.receive()
        except BaseException:
            channel.close()
            raise
        return channel

    def remove(self) -> None:
        self._removed = True
        with turn_to_leave(self._api), trying(f"remove {self.name}"):
            remove_container(self._api, self.name)
