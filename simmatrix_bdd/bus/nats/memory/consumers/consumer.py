"""One consumer: it delivers what its cursor reaches and what is due again, and follows its stream."""

from collections.abc import Callable

from ...protocol.subjects import any_covers, covers
from ...protocol.wire import Publish
from ..jetstream import fields
from ..jetstream.advisories import Advisories
from ..jetstream.base import SECOND, Carrier, Json, timestamp
from ..jetstream.headers import with_headers
from ..streams.store import Stored, passes
from ..streams.stream import Stream
from .acknowledgements import Acknowledgements
from .cursor import Cursor
from .outlet import ConsumerOutlet
from .pull import Pulled
from .push import Pushed
from .settings import filters_of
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
        self._advisories = advisories
        self._removed: list[tuple[int, int, int]] = []
        """Deliveries whose message went before it was acknowledged: what their reply subjects would say."""
        self._last_delivery = 0
        self._is_closed = self._is_delivering = False
        self.outlet: ConsumerOutlet
        self.outlet = Pushed(self, carrier, stream.name) if "deliver_subject" in config else Pulled(self, carrier)
        self.acks = Acknowledgements(self, carrier)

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

    def advise(self, event: str, **details: object) -> None:
        self._advisories.send(event, self.stream.name, self.name, **details)

    def release(self, seq: int) -> None:
        self.stream.release(seq, by=self)

    def retire(self) -> None:
        self._on_idle(self)

    def close(self) -> None:
        self._is_closed = True
        self.advise("CONSUMER.DELETED")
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
            self.acks.terminate(*self._removed.pop(0), reason="Unacknowledged message was deleted")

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
        self.advise("CONSUMER.MAX_DELIVERIES", stream_seq=seq, deliveries=deliveries)

    def info(self) -> Json:
        unacked = self.unacked
        self.cursor.correct_count()
        return {
            "stream_name": self.stream.name,
            "name": self.name,
            "created": timestamp(self._created),
            "config": fields.shown(self.config),
            "delivered": _position(self.number, self.cursor.next_seq - 1, self._last_delivery),
            "ack_floor": _position(unacked.floor_number, unacked.floor_seq, self.acks.last_time),
            "num_ack_pending": len(unacked.pending),
            "num_redelivered": len(unacked.redeliveries),
            "num_pending": self.cursor.left,
            "ts": timestamp(self._carrier.wall_ns()),
        } | self.outlet.info()


def _position(number: int, seq: int, time: int) -> Json:
    return {"consumer_seq": number, "stream_seq": seq} | ({"last_active": timestamp(time)} if time else {})
