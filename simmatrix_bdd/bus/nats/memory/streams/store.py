"""The messages that a stream holds, by number and by subject."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .....history.entries import Message
from ...protocol.server_rules import is_literal, matches
from ..jetstream.base import Json, Unsupported, timestamp, without_empty


@dataclass(frozen=True, slots=True)
class Stored:
    seq: int
    time: int
    message: Message


def passes(filters: Sequence[str], subject: str) -> bool:
    """No filters let everything pass."""
    return not filters or any(matches(pattern, subject) for pattern in filters)


class Store:
    def __init__(self, *, is_in_memory: bool) -> None:
        self.is_in_memory = is_in_memory
        self.messages: dict[int, Stored] = {}
        self.by_subject: dict[str, deque[int]] = {}
        self.first_seq = self.last_seq = self.bytes = 0
        self._last_time = 0
        self._newest_gone: set[str] = set()
        """The subjects whose newest message went before older ones."""

    def size_of(self, message: Message) -> int:
        size = len(message.subject.encode(errors="surrogateescape")) + len(message.headers) + len(message.payload)
        if self.is_in_memory:
            return size + 16
        return size + (34 if message.headers else 30)

    def add(self, message: Message, now: int) -> Stored:
        self.last_seq += 1
        self._last_time = now
        self.first_seq = self.first_seq or 1
        self.messages[self.last_seq] = stored = Stored(self.last_seq, now, message)
        self.by_subject.setdefault(message.subject, deque()).append(stored.seq)
        self._newest_gone.discard(message.subject)
        self.bytes += self.size_of(message)
        return stored

    def skip(self, now: int) -> None:
        """Uses up a number, for a message that nobody wants."""
        self.last_seq += 1
        self._last_time = now
        self._find_first()

    def remove(self, seq: int) -> Stored | None:
        stored = self.messages.pop(seq, None)
        if stored:
            subject = stored.message.subject
            self.bytes -= self.size_of(stored.message)
            self.by_subject[subject].remove(seq)
            if not self.by_subject[subject]:
                del self.by_subject[subject]
                self._newest_gone.discard(subject)
            elif self.by_subject[subject][-1] < seq:
                self._newest_gone.add(subject)
            self._find_first()
        return stored

    def remove_before(self, seq: int) -> int:
        """Returns how many went. If `seq` lies beyond the end, the numbering goes on from there."""
        doomed = [each for each in self.messages if each < seq]
        for each in doomed:
            self.remove(each)
        if seq > self.last_seq:
            self.first_seq, self.last_seq = seq, seq - 1
        return len(doomed)

    def _find_first(self) -> None:
        while self.first_seq <= self.last_seq and self.first_seq not in self.messages:
            self.first_seq += 1

    def matching(self, filters: Sequence[str], start: int = 0) -> Iterator[Stored]:
        for seq in range(max(start, self.first_seq), self.last_seq + 1):
            stored = self.messages.get(seq)
            if stored and passes(filters, stored.message.subject):
                yield stored

    def latest_of_subjects(self, filters: Sequence[str]) -> list[int]:
        """The number of the last message on each subject, in order."""
        return sorted(own[-1] for subject, own in self.by_subject.items() if passes(filters, subject))

    def latest(self, pattern: str) -> int:
        """The number of the last message that matches, or 0."""
        if pattern in self._newest_gone:  # 2.10.27 then finds an older one only by chance
            raise Unsupported("the last message on a subject whose newest was removed before older ones")
        if pattern == ">":
            return self.last_seq if self.last_seq in self.messages else 0
        if is_literal(pattern):
            return self.by_subject[pattern][-1] if pattern in self.by_subject else 0
        return max(self.latest_of_subjects([pattern]), default=0)

    def gaps(self) -> list[int]:
        """A store in files that was never written to counts 0 as one."""
        first = max(1, self.first_seq) if self.is_in_memory else self.first_seq
        return [seq for seq in range(first, self.last_seq + 1) if seq not in self.messages]

    def state(self) -> Json:
        first = self.messages.get(self.first_seq)
        gaps = self.last_seq + 1 - self.first_seq - len(self.messages) if first else 0
        return {
            "messages": len(self.messages),
            "bytes": self.bytes,
            "first_seq": self.first_seq,
            "first_ts": timestamp(first.time if first else 0),
            "last_seq": self.last_seq,
            "last_ts": timestamp(self._last_time),
        } | without_empty({"num_subjects": len(self.by_subject), "num_deleted": gaps})
