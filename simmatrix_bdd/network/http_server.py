"""Where the scripted model and the stubs listen. On real brokers, that is a thread of the harness."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Protocol

from .ports import ReservedPort
from .tls import TlsOffer

if TYPE_CHECKING:
    from .http_sites import Handle


class Server(Protocol):
    def reserve_port(self) -> int:
        """On loopback. It refuses connections until something listens there."""

    def listen(self, handle: "Handle", port: int, offer: TlsOffer | None = None) -> None: ...

    def hang_up(self, port: int) -> None:
        """Stop listening there, and close its connections."""

    def close(self) -> None: ...


class ThreadedServer:
    def __init__(self) -> None:
        from .http_sites import Sites

        self._sites, self._ports = Sites(), ExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simmatrix-http", daemon=True)
        self._thread.start()

    def reserve_port(self) -> int:
        return self._ports.enter_context(closing(ReservedPort())).number

    def listen(self, handle: "Handle", port: int, offer: TlsOffer | None = None) -> None:
        self._call(self._sites.listen(handle, port, offer))

    def hang_up(self, port: int) -> None:
        self._call(self._sites.hang_up(port))

    def close(self) -> None:
        self._call(self._sites.end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._ports.close()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
