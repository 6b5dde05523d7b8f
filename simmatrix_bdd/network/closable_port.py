"""Forwards a port to another on this machine's loopback, and can be closed to cut that link."""

import asyncio
from collections.abc import Callable

from .relay_thread import RelayThread, Stream, join


class ClosablePort:
    def __init__(
        self,
        relay_thread: RelayThread,
        port: Callable[[], int],
        expose: Callable[[int], str] = "127.0.0.1:{}".format,
    ) -> None:
        """It listens on a free loopback port. `expose` turns that into the address at which its callers reach it."""
        self._relay_thread = relay_thread
        self._shut = False
        self._writers: set[asyncio.StreamWriter] = set()
        self.address = expose(relay_thread.forward(lambda: 0 if self._shut else port(), self._serve))

    def set_shut(self, shut: bool) -> None:
        """Shutting breaks the connections that it has, with whatever they still hold."""

        async def change() -> None:
            self._shut = shut
            for writer in self._writers if shut else ():
                writer.transport.abort()

        self._relay_thread.call(change())

    async def _serve(self, caller: Stream, server: Stream) -> None:
        if self._shut:
            return
        self._writers |= {caller[1], server[1]}
        try:
            await join(caller, server)
        finally:
            self._writers -= {caller[1], server[1]}
