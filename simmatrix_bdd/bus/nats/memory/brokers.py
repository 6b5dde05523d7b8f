"""In-memory brokers that speak the NATS core protocol: one for each host, all linked.

On its own host a message is delivered the moment it is published, and on another a few milliseconds later.
Left out: accounts, encryption, slow consumers and the server's own pings.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from ....history.entries import HARNESS, Delivery, Injection, Message, SeenMessage
from ....history.record import History
from ....rule_chain import Arrival, RuleChain, Step
from ....scenario.case import agent_of
from ....scenario.draws import Draws
from ..asks import after_errors
from ..protocol import acks, words
from ..protocol.server_rules import can_subscribe, is_literal, matches, violation
from ..protocol.wire import MAX_PAYLOAD, Control, Deliver, Frame, ProtocolError, Publish, Subscribe, Unsubscribe
from .jetstream.service import JetStream

PORT = 4222
VERSION = "2.10.27"
"""Of the nats-server that is modelled."""
_LATENCY = (0.001, 0.004)


def broker_name(host: int) -> str:
    return f"broker-{host}.invalid"


@dataclass(eq=False, slots=True)
class Interest:
    client: "Client"
    sid: str
    subject: str
    queue: str
    delivered: int = 0
    limit: int = 0


class Time(Protocol):
    now: float

    def at(self, when: float, action: Callable[[], None]) -> None: ...

    def in_wall_ns(self) -> int: ...


class Brokers:
    def __init__(
        self, history: History, chain: RuleChain, draws: Draws, clock: Time, max_payload: int = MAX_PAYLOAD
    ) -> None:
        self.max_payload = max_payload
        self.history, self.chain, self.clock, self._draws = history, chain, clock, draws
        self.clients: list[Client] = []
        self.cut: set[int] = set()
        self.away_for: set[str] = set()
        """The instances whose connections are refused."""
        self.jetstream: JetStream | None = None
        self._links: dict[tuple[int, int], float] = {}
        """From one host to another: when the latest message arrives. None overtakes it."""

    def wall_ns(self) -> int:
        return self.clock.in_wall_ns()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self.clock.at(self.clock.now + seconds, action)

    def route(self, host: int, message: Message, unless: "Client | None" = None) -> bool:
        """Deliver to every plain subscription within reach and to one member of each queue group."""
        is_cut = host in self.cut
        near = [c for c in self.clients if c.host == host or not (is_cut or c.host in self.cut)]
        takers = self._takers([client for client in near if client is not unless], message.subject)
        arrivals = {other: self._arrival(host, other) for other in sorted({i.client.host for i in takers} - {host})}
        for interest in takers:
            if interest.client.host == host:
                interest.client.deliver(interest, message)
            else:
                self.clock.at(arrivals[interest.client.host], partial(interest.client.deliver, interest, message))
        is_stored = self.jetstream is not None and self.jetstream.take(message)
        return is_stored or bool(takers)

    def _arrival(self, sender: int, receiver: int) -> float:
        latency = self._draws.of("latency", sender, receiver).uniform(*_LATENCY)
        when = max(self._links.get((sender, receiver), 0), self.clock.now + latency)
        self._links[sender, receiver] = when
        return when

    def _takers(self, clients: list["Client"], subject: str) -> list[Interest]:
        plain: list[Interest] = []
        groups: dict[str, list[Interest]] = {}
        for client in clients:
            for interest in client.interests.values():
                if matches(interest.subject, subject):
                    (groups.setdefault(interest.queue, []) if interest.queue else plain).append(interest)
        return plain + [self._member(members, subject) for members in groups.values()]

    def _member(self, members: list[Interest], subject: str) -> Interest:
        """The member of a queue group that gets the message."""
        drawn = self._draws.of("queue", members[0].queue).choice(members)
        instance = drawn.client.instance
        others = [each for each in members if each.client.instance != instance]
        if others and self.chain.diverts(Step(instance, "share", self.clock.now, detail=subject)):
            return others[0]
        return drawn

    def has_interest(self, subject: str) -> bool:
        return any(client.matching(subject) for client in self.clients)

    def has_subscription(self, subject: str, queue: str) -> bool:
        interests = (interest for client in self.clients for interest in client.interests.values())
        return any(interest.subject == subject and interest.queue == queue for interest in interests)

    def send(self, address: str, message: Publish, cause: int) -> None:
        """JetStream's own messages."""
        for interest in self._takers(self.clients, address):
            interest.client.hand_over(interest, message, cause)

    def announce(self, subject: str, payload: bytes) -> None:
        assert self.jetstream
        if self.has_interest(subject) or self.jetstream.stream_touched_by(subject):
            self.later(0, partial(self._announce, subject, payload))

    def _announce(self, subject: str, payload: bytes) -> None:
        origin: dict[str, Any] = {"id": 0, "channel": subject, "cause": None, "signal": None, "disturbed": False}
        self.route(1, Message(self.clock.now, HARNESS, subject, payload, **origin))

    def places_of(self, subject: str) -> frozenset[str]:
        """Where it matters whether a message on that subject comes before another."""
        places = {f"input of {agent_of(client.instance)}" for client in self.clients if client.matching(subject)}
        if self.jetstream and (stream := self.jetstream.stream_touched_by(subject)):
            places.add(f"stream {stream}")
        return frozenset(() if words.is_inbox(subject) else places)


class Client:
    """The broker's end of one connection."""

    def __init__(
        self,
        brokers: Brokers,
        instance: str,
        host: int,
        write: Callable[[bytes], None],
        hang_up: Callable[[], None],
        on_delivery: Callable[[str, Delivery], None] = lambda sid, delivery: None,
    ) -> None:
        self.instance, self.host = instance, host
        self.interests: dict[str, Interest] = {}
        self.later = brokers.later
        self._brokers, self._write, self._hang_up = brokers, write, hang_up
        self._on_delivery = on_delivery
        self._options: dict[str, object] = {"verbose": True}
        self._open = True
        brokers.clients.append(self)
        info = {"server_id": f"HOST{host}", "server_name": f"host-{host}", "version": VERSION, "proto": 1}
        info |= {"headers": True, "max_payload": brokers.max_payload, "client_id": len(brokers.clients)}
        info |= {"go": "go1.21", "host": broker_name(host), "port": PORT, "client_ip": "127.0.0.1"}
        info |= {"tls_available": True}
        info |= {"jetstream": True} if brokers.jetstream else {}
        write(Control("INFO", json.dumps(info)).encode())

    def take(self, frame: Frame, handling: int | None = None) -> None:
        """`handling` is the id of the delivery that the agent was working on when it published this."""
        try:
            if self._open:
                self._handle(frame, handling)
        except ProtocolError as error:
            self.reject(error)

    def reject(self, error: ProtocolError) -> None:
        self._complain(str(error))
        self.drop()

    def _follow_interest(self, new_subject: str = "") -> None:
        if self._brokers.jetstream:
            self._brokers.jetstream.follow_interest(self.instance, new_subject)

    def _complain(self, text: str) -> None:
        self._write(Control("-ERR", f"'{text}'").encode())

    def close(self) -> None:
        """The client went away."""
        if self._open:
            self._open = False
            self._brokers.clients.remove(self)
            self._follow_interest()

    def drop(self) -> None:
        """The broker ends the connection."""
        self.close()
        self._hang_up()

    def _handle(self, frame: Frame, handling: int | None) -> None:
        match frame:
            case Publish() if frame.headers and not self._options.get("headers"):
                return self.drop()
            case Publish():
                if self._options.get("pedantic") and not is_literal(frame.subject):
                    self._complain("Invalid Publish Subject")
                if forbidden := violation(frame):
                    return self._complain(forbidden)
                if message := after_errors(self._brokers.chain, self.instance, frame):
                    self._publish(message, handling)
            case Subscribe() if not can_subscribe(frame.subject):
                return self._complain("Invalid Subject")
            case Subscribe():
                self.interests.setdefault(frame.sid, Interest(self, frame.sid, frame.subject, frame.queue))
                self._follow_interest(frame.subject)
            case Unsubscribe():
                if interest := self.interests.get(frame.sid):
                    interest.limit = frame.after
                    if interest.delivered >= frame.after:
                        del self.interests[frame.sid]
                        self._follow_interest()
            case Control("PING"):
                return self._write(b"PONG\r\n")
            case Control("PONG"):
                return None
            case Control("CONNECT"):
                try:
                    self._options |= json.loads(frame.argument)
                except (ValueError, TypeError):
                    raise ProtocolError("Unknown Protocol Operation") from None
                if self._options.get("no_responders") and not self._options.get("headers"):
                    raise ProtocolError("no responders requires headers support")
            case _:
                raise ProtocolError("Unknown Protocol Operation")
        return self._write(b"+OK\r\n") if self._options["verbose"] else None

    def _publish(self, frame: Publish, handling: int | None) -> None:
        history, chain = self._brokers.history, self._brokers.chain
        if chain.takes_messages_of(self.instance):
            number = history.new_id()
            history.record_intercepted(self._seen(frame), number, handling)
            chain.publish(self.instance, frame, self, number)
        else:
            self._route(history.record_published(self._seen(frame), handling))

    def pass_on(self, message: Publish, intercepted: int, injected: Injection | None) -> None:
        self._route(self._brokers.history.record_passed_on(self._seen(message), intercepted, injected))

    def _route(self, message: Message) -> None:
        heard = self._brokers.route(self.host, message, None if self._options.get("echo", True) else self)
        if not heard and self._open and message.reply and self._options.get("no_responders"):
            inboxes = (i for i in self.interests.values() if not i.queue and matches(i.subject, message.reply))
            if inbox := next(inboxes, None):
                self.hand_over(inbox, Publish(message.reply, "", words.NO_RESPONDERS, b""), message.id)

    def matching(self, subject: str) -> Interest | None:
        for interest in self.interests.values():
            if matches(interest.subject, subject):
                return interest
        return None

    def deliver(self, interest: Interest, message: Message) -> None:
        """One from another host may find that its subscription has ended."""
        if self._open and self.interests.get(interest.sid) is interest:
            frame = Publish(message.subject, message.reply, message.headers, message.payload)
            self.hand_over(interest, frame, message.id)

    def hand_over(self, interest: Interest, message: Publish, cause: int) -> None:
        if message.headers and not self._options.get("headers"):
            message = replace(message, headers=b"")
        interest.delivered += 1
        if interest.delivered == interest.limit:
            del self.interests[interest.sid]
            self._follow_interest()
        if self._brokers.chain.takes_inputs:
            let_through = partial(self._let_through, interest.sid, message, cause)
            hand_to = partial(self._hand_to, interest, message, cause)
            self._brokers.chain.deliver(Arrival(self._seen(message), let_through, hand_to))
        else:
            self._let_through(interest.sid, message, cause)

    def _hand_to(self, meant: Interest, message: Publish, cause: int, instance: str, is_copy: bool) -> bool:
        message = replace(message, reply=acks.as_redelivery(message.reply)) if is_copy else message
        if instance == self.instance and self._open:
            self._let_through(meant.sid, message, cause)
            return True
        own = [i for client in self._brokers.clients if client.instance == instance for i in client.interests.values()]
        address, jetstream = message.subject, self._brokers.jetstream
        if jetstream and acks.is_ack_subject(message.reply):  # by the consumer's inbox, or that of the latest pull
            address = jetstream.pulls.get((instance, acks.consumer_in(message.reply)), meant.subject)
        fitting = [interest for interest in own if matches(interest.subject, address)]
        fitting.sort(key=lambda interest: (interest.subject != meant.subject, interest.sid != meant.sid))
        for interest in fitting[:1]:
            interest.client._let_through(interest.sid, message, cause)
        return bool(fitting)

    def _let_through(self, sid: str, message: Publish, cause: int) -> None:
        self._on_delivery(sid, self._brokers.history.record_delivery(self._seen(message), cause))
        self._write(Deliver(sid, message.subject, message.reply, message.headers, message.payload).encode())

    def _seen(self, message: Publish) -> SeenMessage:
        now = self._brokers.clock.now
        return SeenMessage(now, self.instance, message.subject, message.payload, message.reply, message.headers)
