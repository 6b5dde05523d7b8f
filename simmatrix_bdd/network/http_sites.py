"""HTTP on loopback ports, in whichever event loop runs this. It needs aiohttp, an extra."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

Handle = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Sites:
    def __init__(self) -> None:
        self._runners: dict[int, web.ServerRunner] = {}

    async def listen(self, handle: Handle, port: int) -> None:
        # With cancellation, a request stops being in flight when its client hangs up.
        server = web.Server(handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.001)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        self._runners[port] = runner

    async def hang_up(self, port: int) -> None:
        await self._runners.pop(port).cleanup()

    async def end(self) -> None:
        for runner in self._runners.values():
            await runner.cleanup()
        for task in (unanswered := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*unanswered, return_exceptions=True)
