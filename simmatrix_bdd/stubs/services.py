"""The stubs of one case. Each instance has a port of its own at each stub, so every call is known to be its own."""

import asyncio
import itertools
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Protocol

from ..contract import Contract
from ..contract.keys.stubs import StubMode, StubRoute
from ..contract.payloads import fresh_values
from ..errors import CannotTell, FleetFailure
from ..history.entries import Exchange, SeenMessage
from ..network.http_server import Server, ThreadedServer
from ..network.tls import TlsOffer
from ..predict.flow import call_channel
from ..rule_chain import RuleChain
from ..scenario.asks import LOST_ANSWERS, Ask, Way
from ..scenario.case import agent_of
from .http_errors import BUSY, IDEMPOTENT, READS, call_ask
from .routes import FAILURE, StubReply, find_route, read_input, reply_of

if TYPE_CHECKING:
    from aiohttp import web


class CallLog(Protocol):
    """Safe on any thread."""

    def now(self) -> float: ...

    def called(self, seen: SeenMessage, exchange: Exchange) -> None: ...


class Stubs:
    def __init__(self, contract: Contract, modes: Mapping[str, StubMode]) -> None:
        self._contract, self._modes = contract, dict(modes)
        self.watchers: list[Callable[[], None]] = []
        """Called when the modes may have changed."""
        self._ports: dict[tuple[str, str], int] = {}
        self._open: set[int] = set()
        self._out_of_reach: set[tuple[str, str]] = set()
        """Agents, each with a stub that is down for it alone."""
        self._first_replies: dict[tuple[str, str], StubReply] = {}
        self._lost_replies: dict[tuple[str, bytes], StubReply] = {}
        self._seqs = itertools.count(1)
        self._taken = 0
        self._busy_until = 0.0
        self._failure: Exception | None = None
        self._cleanup = ExitStack()

    def open(
        self,
        log: CallLog,
        chain: RuleChain,
        offer_tls: Callable[[str, str], TlsOffer],
        make_server: Callable[[], Server] = ThreadedServer,
    ) -> None:
        """`offer_tls` takes an instance, and what to call the server."""
        self._offer_tls = offer_tls
        try:
            self._log, self._chain, self._server = log, chain, make_server()
        except ModuleNotFoundError as error:
            raise CannotTell(f"stubs need {error.name}: pip install 'simmatrix-bdd[stubs]'") from None
        self._cleanup.callback(self._server.close)

    def ports_of(self, instance: str) -> dict[str, int]:
        """On loopback, by stub. That of a stub that is down refuses connections."""
        for name in self._modes:
            if (instance, name) not in self._ports:
                self._ports[instance, name] = self._server.reserve_port()
                self._open_or_shut(instance, name)
        return {name: self._ports[instance, name] for name in self._modes}

    def follow(self, modes: Mapping[str, StubMode]) -> None:
        self._modes = dict(modes)
        for instance, name in self._ports:
            self._open_or_shut(instance, name)
        for watcher in self.watchers:
            watcher()

    def set_out_of_reach(self, agent: str, name: str, is_out_of_reach: bool) -> None:
        self._out_of_reach.discard((agent, name))
        if is_out_of_reach:
            self._out_of_reach.add((agent, name))
        self.follow(self._modes)

    def name_at(self, port: int) -> str:
        return next((name for (_, name), own in self._ports.items() if own == port), "")

    def is_shut(self, port: int) -> bool:
        return port not in self._open

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def activity(self) -> object:
        """Only of calls that are taken: an agent may poll, or retry a failing stub, for ever."""
        return self._taken, min(self._log.now(), self._busy_until)

    def close(self) -> None:
        self._cleanup.close()

    def _open_or_shut(self, instance: str, name: str) -> None:
        port = self._ports[instance, name]
        is_down = self._modes[name] == "down" or (agent_of(instance), name) in self._out_of_reach
        if is_down and port in self._open:
            self._open.remove(port)
            self._server.hang_up(port)
        elif not is_down and port not in self._open:
            self._open.add(port)
            self._listen(instance, name)

    def _listen(self, instance: str, name: str) -> None:
        offer = self._offer_tls(instance, f"the stub {name}")
        try:
            self._server.listen(partial(self._handle, instance, name), self._ports[instance, name], offer)
        except OSError as error:
            raise CannotTell(f"the stub {name} cannot listen: {error}") from None

    async def _handle(self, instance: str, name: str, http: "web.BaseRequest") -> "web.Response":
        from aiohttp import web

        if http.headers.get("Expect", "").lower() == "100-continue" and http.transport:
            http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body, delay = await http.content.read(), self._delay(name)
        header = self._contract.stubs[name].idempotency_key or ""
        ask = call_ask(instance, name, f"{http.method} {http.raw_path}", body, (header, http.headers.get(header, "")))
        way = None
        try:
            reply = FAILURE
            if self._chain.allows(instance, "call", name):
                way = self._chain.fails(ask)
                reply = self._reply(ask, way, http, body)
        except Exception as error:  # the agent would take it for the service's failure, and the case might pass
            problem = f"the stub {name} cannot answer {http.method} {http.raw_path} of {instance}: {error}"
            self._failure, reply = self._failure or CannotTell(problem), FAILURE
        if instance in self._chain.crashed:
            await asyncio.Event().wait()  # until it is killed, which hangs up
        self._chain.after_effect(instance)
        if way == "is never answered":
            await self._keep_waiting(ask)
        if way in ("breaks off", "loses its answer") and http.transport:
            http.transport.abort()
        await asyncio.sleep(delay)
        return web.Response(status=reply.status, headers=reply.headers, body=reply.body)

    async def _keep_waiting(self, ask: Ask) -> None:
        """Until the caller hangs up, which cancels this."""
        self._chain.kept_waiting.add(ask)
        try:
            await asyncio.Event().wait()
        finally:
            self._chain.kept_waiting.discard(ask)

    def _delay(self, name: str) -> float:
        if self._modes[name] != "slow":
            return 0.0
        return self._contract.stubs[name].slow or min(1.0, self._contract.window / 4 or 1.0)

    def _reply(self, ask: Ask, way: Way | None, http: "web.BaseRequest", body: bytes) -> StubReply:
        """A call has its effect when it arrives, also if the caller gives up before the answer."""
        instance, name, (_, key) = ask.instance, ask.service, ask.key
        stub, line = self._contract.stubs[name], f"{http.method} {http.raw_path}"
        pattern = find_route(stub, line) or ""
        route, served = stub.routes.get(pattern), ""
        is_taken = False
        if route is None:
            reply = StubReply(404, {}, b"")
            known = ", ".join(stub.routes)
            message = f"{instance} called {line} on the stub {name}, which has no such route. It has: {known}."
            self._failure = self._failure or FleetFailure(
                message, symptom=f"{agent_of(instance)} missed a route of {name}"
            )
        elif way in BUSY:
            reply = BUSY[way]
        elif self._modes[name] == "failing" or way == "breaks off" or (way and http.method in READS):
            reply = FAILURE
        elif (name, ask.content) in self._lost_replies:
            reply = self._lost_replies.pop((name, ask.content))
        elif route.counted and key and (name, key) in self._first_replies:
            reply = self._first_replies[name, key]
        else:
            reply, is_taken = self._fresh_reply(route, body, http.content_type), route.counted
            served = pattern
        if is_taken:
            self._taken += 1
            self._busy_until = max(self._busy_until, self._log.now() + self._delay(name))
            if key:
                self._first_replies[name, key] = reply
            elif way in LOST_ANSWERS and http.method in IDEMPOTENT:
                self._lost_replies[name, ask.content] = reply
        head = b"\r\n".join([line.encode(errors="replace"), *(b": ".join(pair) for pair in http.raw_headers), b"", b""])
        seen = SeenMessage(self._log.now(), instance, call_channel(name), body, headers=head)
        self._log.called(seen, Exchange(name, line, reply.status, is_taken, served))
        return reply

    def _fresh_reply(self, route: StubRoute, body: bytes, content_type: str) -> StubReply:
        values = fresh_values(str(uuid.uuid4()), next(self._seqs), datetime.now(UTC))
        values |= {"env": os.environ, "contract_dir": str(self._contract.folder)}
        return reply_of(route, values | {"input": read_input(body, content_type)})
