"""A push consumer's delivery subject, with its heartbeats and its flow control."""

from ...protocol.wire import Publish
from ..jetstream.base import Carrier, Json, Timer, without_empty
from ..jetstream.headers import status
from .outlet import Source, heartbeat

FLOW_CONTROL = "$JS.FC."
_FIRST_WINDOW = 2 * 1024 * 1024
_WIDEST_WINDOW = 32 * 1024 * 1024


class FlowControl:
    """How many bytes may be under way. Half-way through, the client is asked to say that it has caught up."""

    def __init__(self, prefix: str) -> None:
        self.question = ""
        """The subject on which an answer is awaited."""
        self._prefix, self._questions = prefix, 0
        self._window = _FIRST_WINDOW
        self._under_way = self._asked_about = 0

    def is_stalled(self) -> bool:
        return self._under_way > self._window

    def count(self, size: int) -> bool:
        """Whether it is time to ask."""
        self._under_way += size
        if self.question or self._under_way <= self._window // 2:
            return False
        self._questions += 1
        self.question, self._asked_about = f"{self._prefix}.{self._questions:04}", self._under_way
        return True

    def take_answer(self, subject: str) -> None:
        if subject == self.question:
            self.question = ""
            self._under_way -= self._asked_about
            self._window = min(2 * self._window, _WIDEST_WINDOW)


class Pushed:
    def __init__(self, source: Source, carrier: Carrier, stream: str) -> None:
        self.flow = FlowControl(f"{FLOW_CONTROL}{stream}.{source.name}") if "flow_control" in source.config else None
        self._source, self._carrier = source, carrier
        self._group = source.config.get("deliver_group", "")
        """The one that it waits for. A server does not follow an update of the group alone."""
        self._heartbeat, self._idle = Timer(carrier, self._beat), Timer(carrier, source.retire)
        self._is_bound = carrier.has_subscription(self._subject, self._group)
        self._watch_idleness()

    @property
    def _subject(self) -> str:
        return str(self._source.config["deliver_subject"])

    def is_open(self) -> bool:
        return self._is_bound and not (self.flow and self.flow.is_stalled())

    def follow_interest(self) -> None:
        if self._is_bound != self._carrier.has_subscription(self._subject, self._group):
            self._is_bound = not self._is_bound
            self._watch_idleness()
            self._source.go_on()

    def send(self, message: Publish, cause: int) -> bool:
        self._heartbeat.stop()
        self._carrier.send(self._subject, message, cause)
        size = len(self._subject) + len(message.reply) + len(message.headers) + len(message.payload)
        if self.flow and self.flow.count(size):
            question = status(self._subject, "100 FlowControl Request", reply=self.flow.question)
            self._carrier.send(self._subject, question, 0)
        return True

    def rest(self, *, is_drained: bool) -> None:
        interval = self._source.config.get("idle_heartbeat")
        if not self._is_bound:
            self._heartbeat.stop()
        elif interval and self._heartbeat.due is None:
            self._heartbeat.start(interval)

    def _beat(self) -> None:
        stalled = without_empty({"Nats-Consumer-Stalled": self.flow and self.flow.question})
        self._carrier.send(self._subject, heartbeat(self._source, self._subject, stalled), 0)
        self._source.go_on()

    def pull(self, inbox: str, body: bytes) -> None:
        self._carrier.send(inbox, status(inbox, "409 Consumer is push based"), 0)

    def note_ack(self) -> None:
        self._watch_idleness()

    def note_update(self, old: Json) -> None:
        if old.get("inactive_threshold") != self._source.config.get("inactive_threshold"):
            self._watch_idleness()
        if old["deliver_subject"] != self._subject:
            self._group = old.get("deliver_group", "")
            self._is_bound = self._carrier.has_subscription(self._subject, self._group)
            self._watch_idleness()

    def _watch_idleness(self) -> None:
        threshold = self._source.config.get("inactive_threshold")
        if threshold and not self._is_bound:
            self._idle.start(threshold)
        else:
            self._idle.stop()

    def close(self) -> None:
        self._heartbeat.stop()
        self._idle.stop()

    def info(self) -> Json:
        return {"num_waiting": 0} | without_empty({"push_bound": self._is_bound})
