"""An instance's end of a connection to its in-memory broker."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ....bus.nats.memory.brokers import PORT, Brokers, Client, broker_name
from ....bus.nats.protocol import acks
from ....bus.nats.protocol.wire import Frame, Parser, ProtocolError, Publish
from ....history.entries import Delivery
from ....rule_chain import Step
from ..causes.requests import Requests
from ..processes.steps import take_step
from ..processes.virtual_process import VirtualProcess
from ..scheduler.frames import Position


class CausedBytes(bytes):
    """One PUB or HPUB."""

    handling: int | None
    position: Position | None = None


class BrokerTransport(asyncio.Transport):
    def __init__(
        self,
        process: VirtualProcess,
        post: Callable[..., None],
        brokers: Brokers,
        host: int,
        protocol: asyncio.Protocol,
    ) -> None:
        super().__init__({"peername": (broker_name(host), PORT)})
        self._process, self._post, self._protocol, self._brokers = process, post, protocol, brokers
        self._clock = process.scheduler.clock
        self._closing = False
        self._parser = Parser(brokers.max_payload)
        self._unread: dict[str, deque[Delivery]] = defaultdict(deque)
        self._requests = Requests()
        self._on_its_way: deque[Callable[[], None]] = deque()
        """What was written since a publish was held up."""
        protocol.connection_made(self)
        self.client = Client(brokers, process.name, host, self._arrived, self.close, self._delivered)

    def _arrived(self, data: bytes) -> None:
        if not self._closing:
            self._post(lambda: self._protocol.data_received(data))

    def get_protocol(self) -> asyncio.BaseProtocol:
        return self._protocol

    def set_protocol(self, protocol: Any) -> None:
        """A client that begins with the TLS handshake has not read the greeting, and expects it afterwards."""
        reader = getattr(self._protocol, "_stream_reader", None)
        if protocol is not self._protocol and reader and reader._buffer:
            protocol.data_received(bytes(reader._buffer))
        self._protocol = protocol

    def _delivered(self, sid: str, delivery: Delivery) -> None:
        self._unread[sid].append(delivery)

    def claim(self, sid: str, subject: str, payload: bytes) -> int | None:
        """The delivery that is worked on by whoever gets the next message of this subscription."""
        unread = self._unread.get(sid)
        if unread and (unread[0].subject, unread[0].payload) == (subject, payload):
            return self._requests.received(unread.popleft())
        return None

    def writelines(self, list_of_data: Iterable[Any]) -> None:
        """They leave in one system call, so no signal comes between them."""
        for data in list_of_data:
            self._write(data)
        self._process.case.chain.after_effect(self._process.name)

    def write(self, data: Any) -> None:
        self.writelines([data])

    def _write(self, data: Any) -> None:
        if self._closing or self._process.is_over:
            return
        try:
            for frame in self._parser.feed(data):
                if isinstance(frame, Publish):
                    self._publish(frame, data)
                else:
                    self._send(frame, None)
        except ProtocolError as error:
            self._in_order(partial(self.client.reject, error))

    def _publish(self, frame: Publish, data: object) -> None:
        handling = None
        if isinstance(data, CausedBytes):
            handling = self._requests.sent(frame.subject, frame.reply, data.handling)
        if effect := acks.effect_of(frame.subject, frame.payload):
            if effect == "commit":
                take_step(self._process, "bucket", "")
            self._process.publishing_at = data.position if isinstance(data, CausedBytes) else None
            self._process.have_effect(effect, frame.subject, partial(self._send, frame, handling))
            self._process.publishing_at = None
        else:
            self._send(frame, handling)

    def _send(self, frame: Frame, handling: int | None) -> None:
        if isinstance(frame, Publish) and (seconds := self._delay_of(frame.subject)):
            self._on_its_way.append(lambda: None)
            self._clock.later(seconds, self._catch_up)
        self._in_order(partial(self.client.take, frame, handling))

    def _delay_of(self, subject: str) -> float:
        chain = self._process.case.chain
        if not chain.takes_steps:
            return 0.0
        places = self._brokers.places_of(subject)
        return chain.delay_before(Step(self._process.name, "publish", self._clock.now, places, detail=subject))

    def _in_order(self, action: Callable[[], None]) -> None:
        self._on_its_way.append(action) if self._on_its_way else action()

    def _catch_up(self) -> None:
        while self._on_its_way:
            self._on_its_way[0]()
            self._on_its_way.popleft()

    def hang_up(self) -> None:
        """Its process has ended. What it had written still arrives."""
        self._in_order(self.client.close)

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            if not self._process.has_crashed:
                self.hang_up()
            self._post(self._protocol.connection_lost, None)

    abort = write_eof = close

    def is_closing(self) -> bool:
        return self._closing

    def can_write_eof(self) -> bool:
        return True

    def get_write_buffer_size(self) -> int:
        return 0

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        """Nothing is ever buffered."""

    def pause_reading(self) -> None:
        """The reader's own buffer takes whatever comes."""

    resume_reading = pause_reading
