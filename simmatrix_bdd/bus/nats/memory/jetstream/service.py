"""JetStream as its clients meet it: as messages. One service stands for all of a case's brokers."""

import json
from collections.abc import Callable

from .....history.entries import Message
from ...consumers import Reports
from ...protocol import acks
from ...protocol.wire import Publish
from ..consumers.push import FLOW_CONTROL, Pushed
from ..streams.lookup import get_directly
from .api import Api
from .base import Carrier, Json, Unsupported
from .headers import instructions_in

_API = "$JS.API."


class JetStream:
    def __init__(self, carrier: Carrier, brokers: int, refuse: Callable[[str, str], None]) -> None:
        """`refuse` takes an instance and the feature that it asked for."""
        self.api = Api(carrier, brokers)
        self.pulls: dict[tuple[str, str], str] = {}
        """For an instance and a "stream.consumer": the inbox of its latest request for messages."""
        self._carrier, self._refuse = carrier, refuse

    def take(self, message: Message) -> bool:
        """Whether it is for JetStream."""
        try:
            if message.subject.startswith(_API):
                return self._serve(message)
            if acks.is_ack_subject(message.subject):
                return self.acknowledge(message.subject, message.payload, lambda: self._reply(message, b""))
            if message.subject.startswith(FLOW_CONTROL):
                return self._resume(message.subject)
            return self.store(message)
        except Unsupported as feature:
            self._refuse(message.instance, str(feature))
        except (ValueError, TypeError, KeyError) as error:
            self._refuse(message.instance, f"a request on {message.subject} that it cannot read ({error!r})")
        return True

    def store(self, message: Message) -> bool:
        for stream in self.api.streams.values():
            if stream.covers(message.subject):
                is_silent = stream.config.get("no_ack")
                stream.take(message, (lambda _: None) if is_silent else lambda answer: self._answer(message, answer))
                return True
        return False

    def acknowledge(self, subject: str, word: bytes, confirm: Callable[[], None] = lambda: None) -> bool:
        """Whether a consumer listens there. One that wants no acknowledgements does not."""
        stream, _, name = acks.consumer_in(subject).partition(".")
        consumer = self.api.consumers.get((stream, name))
        if not consumer or consumer.config["ack_policy"] == "none":
            return False
        consumer.acks.take(subject, word, confirm)
        return True

    def _resume(self, subject: str) -> bool:
        """A client has answered a push consumer's flow control."""
        stream, name, _ = subject.removeprefix(FLOW_CONTROL).split(".")
        consumer = self.api.consumers.get((stream, name))
        if not (consumer and isinstance(consumer.outlet, Pushed) and consumer.outlet.flow):
            return False
        consumer.outlet.flow.take_answer(subject)
        consumer.go_on()
        return True

    def follow_interest(self, instance: str, new_subject: str = "") -> None:
        """After a subscription began or ended."""
        try:
            self.api.catalog.advisories.check_listener(new_subject)
        except Unsupported as feature:
            self._refuse(instance, str(feature))
        for consumer in list(self.api.consumers.values()):
            consumer.outlet.follow_interest()

    def stream_touched_by(self, subject: str) -> str | None:
        tokens = subject.split(".")
        for name, stream in self.api.streams.items():
            if stream.covers(subject) or (subject.startswith(_API) and "GET" in tokens and name in tokens):
                return name
        return None

    def reports(self) -> Reports:
        """As much of a real broker's report as says who reads what."""
        streams: dict[str, Json] = {}
        for name, each in self.api.streams.items():
            streams[name] = {"name": name, "config": each.config, "consumer_detail": []}
        for (stream, name), consumer in self.api.consumers.items():
            detail = {"name": name, "config": consumer.config, "num_ack_pending": len(consumer.unacked.pending)}
            streams[stream]["consumer_detail"].append(detail)
        return {"": {"account_details": [{"stream_detail": list(streams.values())}]}}

    def _serve(self, message: Message) -> bool:
        instructions_in(message.headers)  # to refuse those that are not modelled
        call = message.subject.removeprefix(_API)
        match call.split("."):
            case ["CONSUMER", "MSG", "NEXT", stream, name]:
                self.pulls[message.instance, f"{stream}.{name}"] = message.reply
                consumer = self.api.consumers.get((stream, name))
                if consumer and message.reply:
                    consumer.outlet.pull(message.reply, message.payload)
                return bool(consumer)
            case ["DIRECT", "GET", stream, *subject]:
                return self._get_directly(message, stream, ".".join(subject))
        self._answer(message, self.api.answer(call, message.payload))
        return True

    def _get_directly(self, request: Message, name: str, subject: str) -> bool:
        stream = self.api.streams.get(name)
        if not stream or not stream.config["allow_direct"]:
            return False
        if request.reply:
            self._carrier.send(request.reply, get_directly(stream, subject, request.payload, request.reply), request.id)
        return True

    def _answer(self, request: Message, answer: Json) -> None:
        self._reply(request, json.dumps(answer).encode())

    def _reply(self, request: Message, payload: bytes) -> None:
        if request.reply:
            self._carrier.send(request.reply, Publish(request.reply, "", b"", payload), request.id)
