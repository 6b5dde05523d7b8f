"""A port that leads to a port on this machine's loopback, and that can be shut."""

import asyncio
from collections.abc import Callable

from .switchboard import Stream, Switchboard, join


class Gate:
    def __init__(
        self,
        switchboard: Switchboard,
        port: Callable[[], int],
        expose: Callable[[int], str] = "127.0.0.1:{}".format,
    ) -> None:
        """It listens on a free loopback port. `expose` turns that into the address at which its callers reach it."""
        self._switchboard = switchboard
        self._shut = False
        self._writers: set[asyncio.StreamWriter] = set()
        self.address = expose(switchboard.forward(lambda: 0 if self._shut else port(), self._serve))

    def set_shut(self, shut: bool) -> None:
        """Shutting breaks the connections that it has, with whatever they still hold."""

        async def change() -> None:
            self._shut = shut
            for writer in self._writers if shut else ():
                writer.transport.abort()

        self._switchboard.call(change())

    async def _serve(self, caller: Stream, server: Stream) -> None:
        if self._shut:
            return
        self._writers |= {caller[1], server[1]}
        try:
            await join(caller, server)
        finally:
            self._writers -= {caller[1], server[1]}
