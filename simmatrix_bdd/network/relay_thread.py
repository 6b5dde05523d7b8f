"""The thread that serves all relayed connections, so that traffic flows whatever the harness is doing."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class OpenPort(NamedTuple):
    server: asyncio.Server
    accept: Callable[..., Awaitable[None]]


class RelayThread:
    def __init__(self, fail: Callable[[str], None]) -> None:
        self.fail = fail
        self._servers: list[asyncio.Server] = []
        self._forwarded: dict[int, OpenPort] = {}
        self._keepers: dict[int, socket.socket] = {}
        self._writers: set[asyncio.StreamWriter] = set()
        self.loop = asyncio.SelectorEventLoop()
        self.loop.set_exception_handler(lambda _, context: self._broke(context.get("exception", context["message"])))
        self._thread = threading.Thread(target=self.loop.run_forever, name="simmatrix-relay_thread", daemon=True)
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def forward(self, port: Callable[[], int], serve: Callable[[Stream, Stream], Awaitable[None]]) -> int:
        """Listen on a free loopback port. `serve` gets each caller, and a connection to loopback `port`."""
        listener = socket.create_server(("127.0.0.1", 0))
        own_port: int = listener.getsockname()[1]
        self._forwarded[own_port] = self.bridge(listener, lambda: asyncio.open_connection("127.0.0.1", port()), serve)
        return own_port

    def bridge(
        self,
        listener: socket.socket,
        dial: Callable[[], Awaitable[Stream]],
        serve: Callable[[Stream, Stream], Awaitable[None]],
    ) -> OpenPort:
        """Take over a bound socket. `serve` gets each caller, and a connection from `dial`."""

        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writers = [writer]
            self._writers.add(writer)
            try:
                with suppress(OSError, asyncio.CancelledError):
                    onward = await dial()
                    writers.append(onward[1])
                    self._writers.add(onward[1])
                    await serve((reader, writer), onward)
            except Exception as error:
                self._broke(error)
            finally:
                for each in writers:
                    each.close()

        self._servers.append(self.call(asyncio.start_server(accept, sock=listener)))
        return OpenPort(self._servers[-1], accept)

    async def take_down(self, port: OpenPort) -> None:
        """It refuses connections from now on."""
        port.server.close()

    async def set_shut(self, port: int, is_shut: bool) -> None:
        """A port of `forward` that is shut refuses connections. It stays bound, so that nobody else takes it."""
        server, accept = self._forwarded[port]
        if is_shut:
            server.close()
            keeper = self._keepers[port] = socket.socket()
            keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            keeper.bind(("127.0.0.1", port))
        else:
            self._servers.append(await asyncio.start_server(accept, sock=self._keepers.pop(port)))
            self._forwarded[port] = OpenPort(self._servers[-1], accept)

    def _broke(self, error: object) -> None:
        if not isinstance(error, OSError):
            self.fail(f"the harness failed to pass traffic on: {error!r}")

    async def _hang_up(self) -> None:
        for server in self._servers:
            for listener in server.sockets:
                self.loop.remove_reader(listener.fileno())
        # A connection that was only just accepted takes a few turns to get as far as `accept`.
        for _ in range(4):
            await asyncio.sleep(0)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for writer in self._writers:
            if writer.transport.get_write_buffer_size():
                writer.transport.abort()
            with suppress(OSError):
                await writer.wait_closed()
        for server in self._servers:
            server.close()
        for keeper in self._keepers.values():
            keeper.close()

    def close(self) -> None:
        self.call(self._hang_up())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


async def join(one: Stream, other: Stream) -> None:
    """Pass bytes both ways, until both have ended."""
    await asyncio.gather(_pour(one[0], other[1]), _pour(other[0], one[1]))


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while (data := await source.read(65536)) and not sink.is_closing():
            sink.write(data)
            await sink.drain()
    with suppress(OSError):
        if not sink.is_closing():
            sink.write_eof()
