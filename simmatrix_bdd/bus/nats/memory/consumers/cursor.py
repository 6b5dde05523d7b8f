"""A consumer's place in its stream: which message it has not had yet, and how many follow."""

from collections import deque

from ..jetstream.base import Json
from ..streams.store import Store, Stored, passes
from .settings import filters_of, start_time


class Cursor:
    def __init__(self, store: Store, config: Json, *, keeps_one_per_subject: bool) -> None:
        self.filters = filters_of(config)
        self._store = store
        self._is_per_subject = config["deliver_policy"] == "last_per_subject"
        self._backlog: deque[int] = deque()
        """For `last_per_subject`: the older messages that it still has to deliver."""
        self._after_backlog = store.last_seq + 1
        if self._is_per_subject and not keeps_one_per_subject:
            self._backlog.extend(store.latest_of_subjects(self.filters))
        wanted = store.first_seq if self._is_per_subject and keeps_one_per_subject else self._start(config)
        self.next_seq = min(max(wanted, store.first_seq, 1), store.last_seq + 1)
        if config["deliver_policy"] == "last" and not self.filters:  # even if that message has gone
            self.next_seq = max(1, store.last_seq)
        self._left = 0
        self.recount()

    def _start(self, config: Json) -> int:
        store = self._store
        match config["deliver_policy"]:
            case "all":
                return store.first_seq
            case "last":
                return max(store.latest_of_subjects(self.filters), default=0)
            case "last_per_subject":
                return self._backlog[0] if self._backlog else store.last_seq
            case "by_start_sequence":
                return int(config["opt_start_seq"])
            case "by_start_time":
                return self._start_at(start_time(config) or 0)
        return store.last_seq + 1

    def _start_at(self, time: int) -> int:
        store = self._store
        if store.is_in_memory and len(store.messages) == 1:  # a server does not look at the time then
            return store.first_seq
        start = next((each.seq for each in store.matching([]) if each.time >= time), store.last_seq + 1)
        firsts = [next((each.seq for each in store.matching([pattern])), 0) for pattern in self.filters]
        return min((first for first in firsts if start <= first < store.last_seq), default=start)

    @property
    def left(self) -> int:
        return max(0, self._left)

    def recount(self) -> None:
        if self._is_per_subject:
            self._left = sum(seq >= self.next_seq for seq in self._store.latest_of_subjects(self.filters))
        else:
            self._left = sum(1 for _ in self._store.matching(self.filters, self.next_seq))

    def correct_count(self) -> None:
        """A server counts again only when its running count cannot be right."""
        if self.left > len(self._store.messages) or (self.left and self.next_seq > self._store.last_seq):
            self.recount()

    def note_added(self) -> None:
        self._left += 1

    def note_removed(self, stored: Stored) -> None:
        if stored.seq >= self.next_seq and passes(self.filters, stored.message.subject):
            self._left -= 1

    def advance(self) -> Stored | None:
        """What the filters pass over on the way stays behind for good, even if they are widened later."""
        if self._backlog:
            stored = self._store.messages.get(self._backlog.popleft())
            self.next_seq = self.next_seq + 1 if self._backlog else self._after_backlog
        elif stored := next(self._store.matching(self.filters, self.next_seq), None):
            self.next_seq = stored.seq + 1
        else:
            self.next_seq = max(self.next_seq, self._store.last_seq + 1)
            self._left = 0
        if stored:
            self._left -= 1
        return stored

    def put_back(self, stored: Stored) -> bool:
        """Undoes the latest `advance`, if that is how the message was reached."""
        if stored.seq != self.next_seq - 1:
            return False
        self.next_seq -= 1
        self._left += 1
        return True
