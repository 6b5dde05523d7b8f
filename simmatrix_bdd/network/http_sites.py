"""HTTP on loopback ports, in whichever event loop runs this. It needs aiohttp, an extra."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from .tls import OptionalTlsProtocol, TlsOffer

Handle = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Sites:
    def __init__(self) -> None:
        self._runners: dict[int, web.ServerRunner] = {}
        self._listeners: dict[int, asyncio.Server] = {}

    async def listen(self, handle: Handle, port: int, offer: TlsOffer | None) -> None:
        # With cancellation, a request stops being in flight when its client hangs up.
        server = web.Server(handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.001)
        await runner.setup()
        self._listeners[port] = await asyncio.get_running_loop().create_server(
            lambda: OptionalTlsProtocol(offer, server()) if offer else server(), "127.0.0.1", port, backlog=1024
        )
        self._runners[port] = runner

    async def hang_up(self, port: int) -> None:
        self._listeners.pop(port).close()
        await self._runners.pop(port).cleanup()

    async def end(self) -> None:
        for port in list(self._runners):
            await self.hang_up(port)
        for task in (unanswered := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*unanswered, return_exceptions=True)
