"""A TCP proxy between one instance and its broker. It records the traffic, and shows it to the rule chain.

Each instance has a port of its own, so all that it says and hears is known to be its own. Unlike an observer that
subscribes, a proxy changes nothing that the broker does: a request that nobody serves still gets "no responders".
"""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ....errors import CannotTell
from ....history.entries import Injection, Message, SeenMessage
from ....network.relay_thread import RelayThread, Stream
from ....network.tls import OptionalTls, TlsOffer
from ....rule_chain import Arrival, RuleChain
from ..asks import after_errors
from ..protocol import acks
from ..protocol.server_rules import matches
from ..protocol.wire import ANY_SIZE, Control, Deliver, Frame, Parser, ProtocolError, Publish, Subscribe, Unsubscribe
from .broker import RealBroker
from .recorder import Recorder

_PING, _PONG = Control("PING"), Control("PONG")
_SECONDS_TO_ANSWER = 2
_SECONDS_TO_BEGIN_TLS = 0.3


@dataclass(frozen=True)
class TlsTerms:
    offer: TlsOffer
    is_announced: bool
    """Some clients, such as those for JavaScript and .NET, take up TLS unasked whenever the greeting announces it."""
    may_come_first: bool
    """Whether the greeting waits a moment for a client that begins with the handshake."""


class Proxy:
    def __init__(
        self,
        instance: str,
        broker: RealBroker,
        relay_thread: RelayThread,
        recorder: Recorder,
        chain: RuleChain,
        peers: Mapping[str, "Proxy"],
        tls: TlsTerms,
    ) -> None:
        """`peers` are all the proxies of the case, by instance."""
        self.relay_thread, self.peers, self.tls = relay_thread, peers, tls
        self.instance = instance
        self.broker = broker
        self.recorder = recorder
        self.chain = chain
        self.lines: dict[int, ClientLine] = {}
        """By their local port."""
        self.port = relay_thread.forward(lambda: broker.client_port, self._serve)
        self.url = f"nats://127.0.0.1:{self.port}"

    async def _serve(self, agent: Stream, broker: Stream) -> None:
        port = broker[1].get_extra_info("sockname")[1]
        line = self.lines[port] = ClientLine(self, agent[1], broker[1])
        try:
            async with asyncio.TaskGroup() as group:
                upward = group.create_task(line.carry_up(agent[0]))
                await line.carry_down(broker[0])
                upward.cancel()
        finally:
            line.open = False
            del self.lines[port]
            self.recorder.news.set()

    async def deliver(self, message: Message) -> bool:
        for line in self.lines.values():
            for sid, pattern in line.subscriptions.items():
                if line.open and matches(pattern, message.subject):
                    line.to_agent(Deliver(sid, message.subject, "", b"", message.payload), message.id)
                    return True
        return False

    async def take(self, frame: Deliver, meant_for: "ClientLine", pattern: str) -> bool:
        """A delivery for a subscription to `pattern`, perhaps of another instance or of an earlier start."""
        lines = [line for line in self.lines.values() if line.open]
        if meant_for in lines:
            meant_for.to_agent(frame)
            return True
        subject = frame.subject
        if acks.is_ack_subject(frame.reply):  # it comes through the consumer's inbox, or that of the latest pull
            subject = self.recorder.pulls.get((self.instance, acks.consumer_in(frame.reply)), pattern)
        own = [(line, sid, each) for line in lines for sid, each in line.subscriptions.items()]
        fitting = [(line, sid, each) for line, sid, each in own if each == pattern or matches(each, subject)]
        fitting.sort(key=lambda found: (found[2] != pattern, found[1] != frame.sid))
        for line, sid, _ in fitting[:1]:
            line.to_agent(replace(frame, sid=sid))
        return bool(fitting)

    async def hang_up(self) -> None:
        for line in self.lines.values():
            line.abort()


class ClientLine:
    """One connection."""

    def __init__(self, proxy: Proxy, agent: asyncio.StreamWriter, broker: asyncio.StreamWriter) -> None:
        self.open = True
        self.client_id: int | None = None
        """What the broker calls it. Its port would not do: a container's broker sees that of the engine's relay."""
        self.subscriptions: dict[str, str] = {}
        self._proxy = proxy
        self._instance, self._recorder, self._chain = proxy.instance, proxy.recorder, proxy.chain
        self._agent = agent
        self._broker = broker
        self._tls = OptionalTls(proxy.tls.offer.context, agent.write)
        self._has_spoken = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._max_payload: asyncio.Future[int] = self._loop.create_future()
        self._has_connected = False
        self._held_pongs: deque[asyncio.TimerHandle] = deque()

    async def carry_up(self, agent: asyncio.StreamReader) -> None:
        parser = Parser(await self._max_payload)
        terms, is_understood = self._proxy.tls, False
        try:
            with suppress(OSError):
                while not self._tls.has_ended and (data := await agent.read(65536)):
                    self._has_spoken.set()
                    for frame in parser.feed(self._tls.receive(data)):
                        if not is_understood:
                            is_understood = True
                            terms.offer.accepted()
                        self._from_agent(frame)
        except ProtocolError as error:
            self.to_agent(Control("-ERR", f"'{error}'"))
        if self.open and not is_understood and (self._tls.is_encrypted or not terms.is_announced):
            terms.offer.rejected()
        self.open = False
        if not self._has_crashed():
            with suppress(OSError):
                self._broker.write_eof()  # a full close could reset the connection before the broker has read it all

    def abort(self) -> None:
        self.open = False
        self._agent.transport.abort()
        self._broker.transport.abort()

    def _has_crashed(self) -> bool:
        return self._instance in self._chain.crashed

    async def carry_down(self, broker: asyncio.StreamReader) -> None:
        parser = Parser(ANY_SIZE)
        with suppress(OSError):
            while data := await broker.read(65536):
                for frame in parser.feed(data):
                    if self.client_id is None and isinstance(frame, Control) and frame.verb == "INFO":
                        await self._greet(json.loads(frame.argument))
                    else:
                        self._from_broker(frame)

    async def _greet(self, info: dict[str, Any]) -> None:
        self.client_id = info["client_id"]
        self._max_payload.set_result(info["max_payload"])
        if self._proxy.tls.may_come_first:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_spoken.wait(), _SECONDS_TO_BEGIN_TLS)
        announced = {"tls_available": True} if self._proxy.tls.is_announced else {}
        self.to_agent(Control("INFO", json.dumps(info | announced, separators=(",", ":"))))

    def _from_broker(self, frame: Frame) -> None:
        if self._chain.takes_inputs and isinstance(frame, Deliver):
            hand_to = partial(self._hand_to, frame, self.subscriptions.get(frame.sid, ""))
            self._chain.deliver(Arrival(self._seen(frame), partial(self._let_through, frame), hand_to))
            self._recorder.news.set()
        elif frame == _PONG and self._has_connected and self._instance in self._chain.about_to_crash:
            self._hold_pong()
        else:
            self._has_connected |= frame == _PONG
            self.to_agent(frame)

    def _hold_pong(self) -> None:
        """A flush must not succeed if a crash is about to take a publish that it covers.

        nats-py sends the flush's ping ahead of its queue of publishes, but answers our own ping behind them.
        """
        self._held_pongs.append(self._loop.call_later(_SECONDS_TO_ANSWER, self._release_pong))
        self.to_agent(_PING)

    def _release_pong(self) -> None:
        self._held_pongs.popleft().cancel()
        self.to_agent(_PONG)

    def _hand_to(self, frame: Deliver, pattern: str, instance: str, is_copy: bool) -> bool:
        frame = replace(frame, reply=acks.as_redelivery(frame.reply)) if is_copy else frame
        return self._proxy.relay_thread.call(self._proxy.peers[instance].take(frame, self, pattern))

    def _let_through(self, frame: Deliver) -> None:
        if self._elsewhere():
            self._loop.call_soon_threadsafe(self.to_agent, frame)
        else:
            self.to_agent(frame)

    def _from_agent(self, frame: Frame) -> None:
        if self._has_crashed():
            return
        if isinstance(frame, Publish):
            self._publish(frame)
            return
        if frame == _PONG and self._held_pongs:
            self._release_pong()
            return
        if isinstance(frame, Subscribe):
            self.subscriptions[frame.sid] = frame.subject
        elif isinstance(frame, Unsubscribe):
            self.subscriptions.pop(frame.sid, None)
        if not self._broker.is_closing():
            self._broker.write(frame.encode())
        self._recorder.news.set()

    def _publish(self, frame: Publish) -> None:
        effect = acks.effect_of(frame.subject, frame.payload)
        is_allowed = not effect or self._chain.allows(self._instance, effect, frame.subject)
        if not is_allowed or not (message := after_errors(self._chain, self._instance, frame)):
            self._recorder.news.set()
        elif self._chain.takes_messages_of(self._instance):
            self._chain.publish(self._instance, message, self, self._recorder.intercepted(self._seen(message)))
        elif self._is_connected():
            self._recorder.published(self._seen(message))
            self._broker.write(message.encode())

    def to_agent(self, frame: Frame, message: int | None = None) -> None:
        if self.open and not self._agent.is_closing() and not self._has_crashed():
            if isinstance(frame, Deliver):
                self._recorder.delivered(self._seen(frame), message)
            self._tls.send(frame.encode())

    def _is_connected(self) -> bool:
        return self.open and not self._broker.is_closing()

    def pass_on(self, message: Publish, intercepted: int, injected: Injection | None) -> None:
        self._recorder.passed_on(self._seen(message), intercepted, injected)
        if self._is_connected():
            self._broker.write(message.encode())
        else:
            with suppress(CannotTell):  # its broker is away too
                self._proxy.broker.publish(message)

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self._loop.call_later(seconds, action)

    def _elsewhere(self) -> bool:
        """A rule may let a delivery through from the harness's thread."""
        try:
            return self.open and asyncio.get_running_loop() is not self._loop
        except RuntimeError:
            return self.open

    def _seen(self, frame: Publish | Deliver) -> SeenMessage:
        return SeenMessage(
            self._recorder.now(), self._instance, frame.subject, frame.payload, frame.reply, frame.headers
        )
