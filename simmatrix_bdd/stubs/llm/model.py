"""The scripted model as a part of one case: its script, its server, and the record of what it was asked."""

import time
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...contract.keys.llm import Llm
from ...errors import CannotTell
from ...network.http_server import Server, ThreadedServer
from .request import ModelRequest
from .script import ReplyScript


class ScriptedModel:
    def __init__(self, llm: Llm, patience: float) -> None:
        """A request in flight keeps the fleet from counting as settled, for at most `patience` seconds."""
        self.script = ReplyScript(llm)
        self.requests: list[ModelRequest] = []
        self.peak = 0
        """The most requests that were in flight at once."""
        self._patience = patience
        self._flying = 0
        self._failure: Exception | None = None
        self._signals: Sized = ()
        self._clock: Callable[[], float] = time.monotonic
        self._began = self._clock()
        self._stop: Callable[[], None] | None = None

    def open(
        self,
        signals: Sized,
        make_server: Callable[[], Server] = ThreadedServer,
        clock: Callable[[], float] = time.monotonic,
    ) -> int:
        """Start serving, and return the port. `signals` grows as the case goes on."""
        try:
            from .handler import handle
        except ModuleNotFoundError as error:
            raise CannotTell(f"the llm section needs {error.name}: pip install 'simmatrix-bdd[llm]'") from None
        self._signals, self._clock, self._began = signals, clock, clock()
        server = make_server()
        self._stop = server.close
        port = server.reserve_port()
        server.listen(partial(handle, self), port)
        return port

    @contextmanager
    def in_flight(self, api: str, body: dict[str, Any]) -> Iterator[ModelRequest]:
        request = ModelRequest(api, body, len(self._signals), self._now())
        self.requests.append(request)
        self._flying += 1
        self.peak = max(self.peak, self._flying)
        try:
            yield request
        finally:
            self._flying -= 1
            request.ended = self._now()

    def fail(self, failure: Exception) -> None:
        self._failure = self._failure or failure

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def activity(self) -> object:
        """The last moment at which the model was at work."""
        now = self._now()
        return max((r.ended or min(now, r.began + self._patience) for r in self.requests), default=None)

    def close(self) -> None:
        stop, self._stop = self._stop, None
        if stop:
            stop()

    def _now(self) -> float:
        return self._clock() - self._began
