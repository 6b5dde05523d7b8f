"""A consumer's deliveries that wait for an acknowledgement: when each is due again, and when it is given up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..jetstream.base import MILLISECOND, Carrier, Json, Timer
from ..streams.store import Store
from .cursor import Cursor

_LOOK_AFTER_NAK = 10 * MILLISECOND


@dataclass
class Pending:
    number: int
    """Of its first delivery, among all of the consumer's."""
    since: int
    """When its wait began."""


class Owner(Protocol):
    """The consumer."""

    config: Json
    cursor: Cursor
    number: int

    def go_on(self) -> None: ...


class Unacked:
    def __init__(self, owner: Owner, store: Store, carrier: Carrier, on_exhausted: Callable[[int, int], None]) -> None:
        """`on_exhausted` takes a message's number in the stream, and how often it was delivered."""
        self.pending: dict[int, Pending] = {}
        self.redeliveries: dict[int, int] = {}
        """How often each was sent again. One that ran out of tries stays here until it is acknowledged."""
        self.due: dict[int, None] = {}
        """Those to send again, in order."""
        self.floor_number = self.floor_seq = 0
        """Up to this delivery, and this message, all is acknowledged."""
        self._owner, self._store, self._carrier, self._on_exhausted = owner, store, carrier, on_exhausted
        self._timer = Timer(carrier, self._check)

    def is_full(self) -> bool:
        return bool(0 < self._owner.config.get("max_ack_pending", 0) <= len(self.pending))

    def track(self, seq: int, number: int) -> None:
        self.pending.setdefault(seq, Pending(number, 0))
        self.restart_wait(seq)

    def restart_wait(self, seq: int) -> None:
        if seq in self.pending:
            self.pending[seq].since = self._carrier.wall_ns()
            self._check_by(self._deadline(seq))

    def delay(self, seq: int, nanoseconds: int) -> None:
        """A server reckons from `ack_wait`, so a backoff that has grown since the first try adds to the delay."""
        self.due.pop(seq, None)
        self.pending[seq].since = self._carrier.wall_ns() - self._owner.config["ack_wait"] + nanoseconds
        self._timer.start(_LOOK_AFTER_NAK)

    def reschedule(self) -> None:
        deadlines = [self._deadline(seq) for seq in self.pending if seq not in self.due]
        if deadlines:
            self._check_by(min(deadlines))

    def _deadline(self, seq: int) -> int:
        waits: list[int] = self._owner.config.get("backoff") or [self._owner.config["ack_wait"]]
        return self.pending[seq].since + waits[min(self.redeliveries.get(seq, 0), len(waits) - 1)]

    def _check_by(self, deadline: int) -> None:
        if self._timer.due is None or deadline + MILLISECOND < self._timer.due:
            self._timer.start(deadline + MILLISECOND - self._carrier.wall_ns())

    def _check(self) -> None:
        for seq in [seq for seq in self.pending if seq < self._store.first_seq or seq <= self.floor_seq]:
            self.floor_seq = max(self.floor_seq, seq)
            self._drop(seq)
        now = self._carrier.wall_ns()
        late = [seq for seq in self.pending if seq not in self.due and self._deadline(seq) <= now]
        was_full = self.is_full()
        self.expire(late)
        if not self.pending:
            self.due.clear()
            self._raise_floor_to_top()
        self.reschedule()
        if any(was_full or seq in self.due for seq in late):
            self._owner.go_on()

    def expire(self, late: list[int]) -> None:
        """A server sees here only that a single try is used up. With more, it notices at the next delivery."""
        limit = self._owner.config["max_deliver"]
        for seq in sorted(seq for seq in late if seq not in self.due):
            count = self.redeliveries.get(seq) or 1
            if 0 < limit <= count:
                self.redeliveries[seq] = count
                del self.pending[seq]
                if count == limit:
                    self._on_exhausted(seq, count)
            else:
                self.due[seq] = None
                self.pending[seq].since = self._carrier.wall_ns()

    def next_due(self) -> int | None:
        """The next message to send again, which is counted as sent."""
        limit = self._owner.config["max_deliver"]
        while self.due:
            seq = next(iter(self.due))
            del self.due[seq]
            self.redeliveries[seq] = deliveries = self.redeliveries.get(seq, 0) + 1
            if 0 < limit <= deliveries:
                self.pending.pop(seq, None)
                self._check_by(self._carrier.wall_ns() + self._owner.config["ack_wait"])
                if deliveries == limit:
                    self._on_exhausted(seq, deliveries)
            elif seq in self._store.messages:
                return seq
            else:
                self.redeliveries[seq] -= 1
        return None

    def put_back(self, seq: int) -> None:
        """Nobody was there to take it."""
        self.redeliveries[seq] = max(0, self.redeliveries.get(seq, 0) - 1)
        self.due[seq] = None

    def settle_one(self, seq: int) -> None:
        settled = self.pending.get(seq)
        self._forget(seq)
        if settled and not self.pending:
            self._raise_floor_to_top()
        elif settled and settled.number == self.floor_number + 1:
            self.floor_number, self.floor_seq = settled.number, seq
            if following := next((each for each in self.pending if seq < each < self._owner.cursor.next_seq), None):
                self.floor_number, self.floor_seq = self.pending[following].number - 1, following - 1

    def settle_up_to(self, seq: int, number: int) -> range | None:
        """Returns the messages to release, unless it is old news. One that ran out of tries may be passed over."""
        if number <= self.floor_number or seq <= self.floor_seq:
            return None
        covered = range(seq, self.floor_seq, -1)
        self.floor_number, self.floor_seq = number, seq
        is_sparse = len(covered) > len(self.pending)
        lowest = len(covered)
        for each in [each for each in self.pending if each <= seq] if is_sparse else covered:
            self._forget(each)
            lowest = min(lowest, each)
        if len(covered) == 1:
            return covered
        return range(max(lowest, self._store.first_seq), seq + 1)

    def note_purged(self, first: int, *, check_each: bool) -> None:
        """All before `first` is gone. With `check_each`, later messages may be too."""
        if self.floor_seq < first:
            self.floor_seq = first - 1
            for seq in list(self.pending):
                if seq < first or (check_each and seq not in self._store.messages):
                    self._drop(seq)
        if not self.pending:
            self.redeliveries.clear()
            self._raise_floor_to_top()
        self.due.clear()  # a server forgets these, and sends them once their wait is over
        self.reschedule()

    def _drop(self, seq: int) -> None:
        self.floor_number = max(self.floor_number, self.pending[seq].number)
        self._forget(seq)

    def _forget(self, seq: int) -> None:
        self.pending.pop(seq, None)
        self.redeliveries.pop(seq, None)
        self.due.pop(seq, None)

    def _raise_floor_to_top(self) -> None:
        self.floor_number, self.floor_seq = self._owner.number, self._owner.cursor.next_seq - 1

    def close(self) -> None:
        self._timer.stop()
