"""What a consumer does with each answer to a delivery: ack, nak, term and in-progress."""

from collections.abc import Callable
from typing import Protocol

from ..jetstream import fields
from ..jetstream.base import MILLISECOND, ApiError, Carrier, Json, Unsupported, without_empty
from .outlet import ConsumerOutlet
from .unacked import Owner, Unacked

_PROMPT_DELIVERIES, _LATER_DELAY = 50, 1000 * MILLISECOND
"""A redelivery takes no virtual time, so an agent that hands a message back without end would stop the clock."""


class Answered(Owner, Protocol):
    """The consumer."""

    outlet: ConsumerOutlet
    unacked: Unacked

    def advise(self, event: str, **details: object) -> None: ...

    def release(self, seq: int) -> None: ...


class Acknowledgements:
    def __init__(self, consumer: Answered, carrier: Carrier) -> None:
        self.last_time = 0
        """When one last settled a message."""
        self._consumer, self._unacked, self._carrier = consumer, consumer.unacked, carrier

    def take(self, subject: str, word: bytes, confirm: Callable[[], None]) -> None:
        """`subject` is the reply subject of a delivery. A word that a server does not know is only confirmed."""
        if word.startswith(b"+NXT"):
            raise Unsupported("the acknowledgement +NXT")
        deliveries, seq, number = map(int, subject.split(".")[-5:-2])
        is_ack, is_term = word in (b"", b"+ACK", b"+OK"), word.startswith(b"+TERM")
        delay = _delay(word.removeprefix(b"-NAK").strip()) if word.startswith(b"-NAK") else None
        self._consumer.outlet.note_ack()
        if seq < self._consumer.cursor.next_seq or not (is_ack or is_term):
            confirm()
        if is_ack:
            self._settle(seq, number)
        elif is_term:
            self.terminate(seq, number, deliveries, word.removeprefix(b"+TERM").strip().decode(errors="replace"))
        elif word.startswith(b"-NAK"):
            self._take_back(seq, number, deliveries, delay)
        elif word == b"+WPI":
            self._unacked.restart_wait(seq)

    def _settle(self, seq: int, number: int) -> None:
        """It counts even if the message has run out of tries."""
        if seq >= self._consumer.cursor.next_seq:
            return
        was_full = self._unacked.is_full()
        if self._consumer.config["ack_policy"] == "all":
            settled = self._unacked.settle_up_to(seq, number)
        else:
            settled = range(seq, seq + 1)
            self._unacked.settle_one(seq)
        if settled is None:
            return
        self.last_time = self._carrier.wall_ns()
        for each in settled:
            self._consumer.release(each)
        if was_full:
            self._consumer.go_on()

    def terminate(self, seq: int, number: int, deliveries: int, reason: str) -> None:
        details: Json = {"consumer_seq": number, "stream_seq": seq, "deliveries": deliveries}
        self._consumer.advise("CONSUMER.MSG_TERMINATED", **details, **without_empty({"reason": reason}))
        self._settle(seq, number)

    def _take_back(self, seq: int, number: int, deliveries: int, delay: int | None) -> None:
        is_current = self._unacked.floor_number < number <= self._consumer.number + 1
        if not is_current or seq not in self._unacked.pending:
            return
        self._consumer.advise("CONSUMER.MSG_NAKED", consumer_seq=number, stream_seq=seq, deliveries=deliveries)
        if delay is None and deliveries >= _PROMPT_DELIVERIES and self._consumer.config["max_deliver"] <= 0:
            delay = _LATER_DELAY
        if delay is None:
            self._unacked.due[seq] = None
            self._consumer.go_on()
        else:
            self._unacked.delay(seq, delay)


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
