"""One consumer: it delivers what its cursor reaches and what is due again, and takes the acknowledgements."""

from collections.abc import Callable
from functools import partial

from ...subjects import any_covers, covers
from ..wire import Publish
from . import fields
from .advisories import Advisories
from .base import SECOND, ApiError, Carrier, Json, Unsupported, timestamp, without_empty
from .consumer_settings import filters_of
from .cursor import Cursor
from .headers import with_headers
from .outlet import ConsumerOutlet
from .pull import Pulled
from .push import Pushed
from .store import Stored, passes
from .stream import Stream
from .unacked import Unacked

_EPHEMERAL_LIFE = 5 * SECOND


class Consumer:
    def __init__(
        self,
        name: str,
        config: Json,
        stream: Stream,
        carrier: Carrier,
        advisories: Advisories,
        on_idle: Callable[["Consumer"], None],
    ) -> None:
        self.name, self.config, self.stream = name, config, stream
        if "durable_name" not in config:
            config.setdefault("inactive_threshold", _EPHEMERAL_LIFE)
        self.number = 0
        """Of its latest delivery."""
        self.cursor = Cursor(stream.store, config, keeps_one_per_subject=stream.config["max_msgs_per_subject"] == 1)
        self.unacked = Unacked(self, stream.store, carrier, self._announce_exhausted)
        self._carrier, self._on_idle, self._created = carrier, on_idle, carrier.wall_ns()
        self._advise = partial(advisories.send, stream=stream.name, consumer=name)
        self._removed: list[tuple[int, int, int]] = []
        """Deliveries whose message went before it was acknowledged: what their reply subjects would say."""
        self._last_delivery = self._last_ack = 0
        self._is_closed = self._is_delivering = False
        self.outlet: ConsumerOutlet
        self.outlet = Pushed(self, carrier, stream.name) if "deliver_subject" in config else Pulled(self, carrier)

    def update(self, config: Json) -> None:
        old, self.config = self.config, config
        if "durable_name" not in old:
            config.setdefault("inactive_threshold", _EPHEMERAL_LIFE)
        self.cursor.filters = filters_of(config)
        self.outlet.note_update(old)
        if old.get("deliver_subject") != config.get("deliver_subject"):
            self.unacked.expire(list(self.unacked.pending))
        self.unacked.reschedule()
        self.stream.release_unwanted(self.unacked.floor_seq)
        self.cursor.recount()
        if any(old.get(key) != config.get(key) for key in ("deliver_subject", "max_ack_pending")):
            self._carrier.later(0, self.go_on)

    def retire(self) -> None:
        self._on_idle(self)

    def close(self) -> None:
        self._is_closed = True
        self._advise("CONSUMER.DELETED")
        self.unacked.close()
        self.outlet.close()

    # What its stream asks and tells it

    def reads(self, subject: str) -> bool:
        return passes(self.cursor.filters, subject)

    def needs(self, stored: Stored) -> bool:
        seq, unacked = stored.seq, self.unacked
        is_open = seq > unacked.floor_seq
        if self.config["ack_policy"] == "explicit":
            is_open = is_open and (seq >= self.cursor.next_seq or seq in unacked.pending)
        return self.reads(stored.message.subject) and (is_open or seq in unacked.redeliveries)

    def note_added(self) -> None:
        self.cursor.note_added()

    def offer(self, seq: int) -> None:
        if seq >= self.cursor.next_seq:
            self.go_on()

    def note_removed(self, stored: Stored) -> None:
        self.cursor.note_removed(stored)
        pending = self.unacked.pending.get(stored.seq)
        if pending and self.reads(stored.message.subject):
            self._removed.append((stored.seq, pending.number, self.unacked.redeliveries.get(stored.seq) or 1))

    def give_up_removed(self) -> None:
        while self._removed:
            self._terminate(*self._removed.pop(0), reason="Unacknowledged message was deleted")

    def recount(self) -> None:
        self.cursor.recount()

    def note_purged(self, pattern: str) -> None:
        store, filters = self.stream.store, self.cursor.filters
        is_wider = False
        if not pattern:
            first = store.first_seq or store.last_seq + 1
        elif any(covers(pattern, own) for own in filters):
            first = next((each.seq for each in store.matching([pattern])), store.last_seq + 1)
        elif not filters or any_covers(filters, pattern):
            first, is_wider = store.first_seq, True
        else:
            return
        self.cursor.next_seq = max(self.cursor.next_seq, first)
        self.unacked.note_purged(first, check_each=is_wider)

    # Delivering

    def deliverable(self) -> int:
        return self.cursor.left + len(self.unacked.due)

    def go_on(self) -> None:
        """Delivers what can be delivered."""
        if self._is_closed or self._is_delivering:
            return
        self._is_delivering = True
        try:
            while self.outlet.is_open() and self._deliver_next():
                pass
        finally:
            self._is_delivering = False
        self.outlet.rest(is_drained=not self.unacked.is_full())

    def _deliver_next(self) -> bool:
        if seq := self.unacked.next_due():
            stored, deliveries = self.stream.store.messages[seq], self.unacked.redeliveries[seq] + 1
        elif not self.unacked.is_full() and (fresh := self.cursor.advance()):
            stored, deliveries = fresh, 1
        else:
            return False
        if not self.outlet.send(self._frame(stored, deliveries), stored.message.id):
            if deliveries > 1 or not self.cursor.put_back(stored):
                self.unacked.put_back(stored.seq)
            return False
        self.number += 1
        self._last_delivery = self._carrier.wall_ns()
        if self.config["ack_policy"] == "none":
            self.unacked.floor_number, self.unacked.floor_seq = self.number, stored.seq
            self.stream.release(stored.seq)
        else:
            self.unacked.track(stored.seq, self.number)
        return True

    def _frame(self, stored: Stored, deliveries: int) -> Publish:
        message = stored.message
        numbers = deliveries, stored.seq, self.number + 1, stored.time, self.cursor.left
        reply = ".".join(["$JS.ACK", self.stream.name, self.name, *map(str, numbers)])
        if self.config.get("headers_only"):
            headers = with_headers(message.headers, {"Nats-Msg-Size": len(message.payload)})
            return Publish(message.subject, reply, headers, b"")
        return Publish(message.subject, reply, message.headers, message.payload)

    def _announce_exhausted(self, seq: int, deliveries: int) -> None:
        self._advise("CONSUMER.MAX_DELIVERIES", stream_seq=seq, deliveries=deliveries)

    # Acknowledgements

    def acknowledge(self, subject: str, word: bytes, confirm: Callable[[], None]) -> None:
        """`subject` is the reply subject of a delivery. A word that a server does not know is only confirmed."""
        if word.startswith(b"+NXT"):
            raise Unsupported("the acknowledgement +NXT")
        deliveries, seq, number = map(int, subject.split(".")[-5:-2])
        is_ack, is_term = word in (b"", b"+ACK", b"+OK"), word.startswith(b"+TERM")
        delay = _delay(word.removeprefix(b"-NAK").strip()) if word.startswith(b"-NAK") else None
        self.outlet.note_ack()
        if seq < self.cursor.next_seq or not (is_ack or is_term):
            confirm()
        if is_ack:
            self._settle(seq, number)
        elif is_term:
            self._terminate(seq, number, deliveries, word.removeprefix(b"+TERM").strip().decode(errors="replace"))
        elif word.startswith(b"-NAK"):
            self._take_back(seq, number, deliveries, delay)
        elif word == b"+WPI":
            self.unacked.restart_wait(seq)

    def _settle(self, seq: int, number: int) -> None:
        """It counts even if the message has run out of tries."""
        if seq >= self.cursor.next_seq:
            return
        was_full = self.unacked.is_full()
        if self.config["ack_policy"] == "all":
            settled = self.unacked.settle_up_to(seq, number)
        else:
            settled = range(seq, seq + 1)
            self.unacked.settle_one(seq)
        if settled:
            self._last_ack = self._carrier.wall_ns()
        for each in settled:
            self.stream.release(each, by=self)
        if was_full:
            self.go_on()

    def _terminate(self, seq: int, number: int, deliveries: int, reason: str) -> None:
        details: Json = {"consumer_seq": number, "stream_seq": seq, "deliveries": deliveries}
        self._advise("CONSUMER.MSG_TERMINATED", **details, **without_empty({"reason": reason}))
        self._settle(seq, number)

    def _take_back(self, seq: int, number: int, deliveries: int, delay: int | None) -> None:
        if number <= self.unacked.floor_number or seq not in self.unacked.pending:
            return
        self._advise("CONSUMER.MSG_NAKED", consumer_seq=number, stream_seq=seq, deliveries=deliveries)
        if delay is None:
            self.unacked.due[seq] = None
            self.go_on()
        else:
            self.unacked.delay(seq, delay)

    def info(self) -> Json:
        unacked = self.unacked
        self.cursor.correct_count()
        return {
            "stream_name": self.stream.name,
            "name": self.name,
            "created": timestamp(self._created),
            "config": fields.shown(self.config),
            "delivered": _position(self.number, self.cursor.next_seq - 1, self._last_delivery),
            "ack_floor": _position(unacked.floor_number, unacked.floor_seq, self._last_ack),
            "num_ack_pending": len(unacked.pending),
            "num_redelivered": len(unacked.redeliveries),
            "num_pending": self.cursor.left,
            "ts": timestamp(self._carrier.wall_ns()),
        } | self.outlet.info()


def _position(number: int, seq: int, time: int) -> Json:
    return {"consumer_seq": number, "stream_seq": seq} | ({"last_active": timestamp(time)} if time else {})


def _delay(argument: bytes) -> int | None:
    """Of a NAK. A server takes one whose JSON is invalid for a plain NAK."""
    if not argument:
        return None
    if not argument.startswith(b"{"):
        raise Unsupported("a NAK whose delay is not given as JSON")
    try:
        return int(fields.read(fields.parse(argument), {"delay": fields.integer}, "{} in a NAK").get("delay", 0))
    except ApiError:
        return None
