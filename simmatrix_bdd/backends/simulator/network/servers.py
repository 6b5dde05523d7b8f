"""The stubs and the scripted model, served inside the case by a process of the harness's own."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from ....errors import CannotTell
from ....network.http_sites import Handle, Sites
from ....network.tls import TlsOffer
from ..patches.loop import AgentLoop
from ..processes.instance import Instance

Order = Callable[[], Awaitable[object]]


class CaseServer:
    """It does what it is told in its next turn, which is before any agent can act on that."""

    def __init__(self, harness: Instance) -> None:
        self._harness, self._sites = harness, Sites()
        self._loop: AgentLoop | None = None
        self._early: list[Order] = []
        harness.start_actor(self._serve)

    def reserve_port(self) -> int:
        return self._harness.case.network.reserve_port()

    def listen(self, handle: Handle, port: int, offer: TlsOffer | None = None) -> None:
        self._order(partial(self._sites.listen, handle, port, offer))

    def hang_up(self, port: int) -> None:
        self._order(partial(self._sites.hang_up, port))

    def close(self) -> None:
        """It ends with the case."""

    def _order(self, order: Order) -> None:
        if self._loop:
            self._loop.post(self._begin, order)
        else:
            self._early.append(order)

    def _serve(self) -> None:
        self._loop = AgentLoop()
        for order in self._early:
            self._order(order)
        self._loop.run_forever()

    def _begin(self, order: Order) -> None:
        asyncio.ensure_future(order()).add_done_callback(self._check)

    def _check(self, done: asyncio.Future[object]) -> None:
        if error := done.exception():
            self._harness.case.refusals.append(CannotTell(f"a stub or the model cannot listen: {error}"))
