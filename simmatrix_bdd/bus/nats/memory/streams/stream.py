"""One stream: what it takes, how long it keeps it, and what its consumers are told of that."""

from collections.abc import Callable
from typing import Protocol

from .....history.entries import Message
from ...protocol.server_rules import matches
from ..jetstream import fields
from ..jetstream.base import MILLISECOND, ApiError, Carrier, Json, Timer, timestamp
from ..jetstream.headers import instructions_in
from . import admission
from .store import Store, Stored


class Reader(Protocol):
    """A consumer, as its stream sees it."""

    def reads(self, subject: str) -> bool: ...

    def needs(self, stored: Stored) -> bool: ...

    def note_added(self) -> None:
        """A message that it reads."""

    def note_removed(self, stored: Stored) -> None: ...

    def note_purged(self, pattern: str) -> None: ...

    def recount(self) -> None:
        """Many messages went at once, without a note for each."""

    def give_up_removed(self) -> None:
        """The stream is through with a change, so the consumer may act on what it has noted."""

    def offer(self, seq: int) -> None:
        """The new message may be delivered now."""


class Stream:
    def __init__(self, config: Json, carrier: Carrier) -> None:
        self.name: str = config["name"]
        self.config = config
        self.readers: list[Reader] = []
        self.store = Store(is_in_memory=config["storage"] == "memory")
        self._carrier, self._created = carrier, carrier.wall_ns()
        self._ids: dict[str, tuple[int, int]] = {}
        """With the number and the time of the message that had it."""
        self._last_id = ""
        self._expiry = Timer(carrier, self._expire)

    def covers(self, subject: str) -> bool:
        return any(matches(pattern, subject) for pattern in self.config["subjects"])

    def take(self, message: Message, answer: Callable[[Json], None]) -> None:
        try:
            self._take(message, answer)
        except ApiError as error:
            answer(error.answer | {"stream": self.name, "seq": 0})

    def _take(self, message: Message, answer: Callable[[Json], None]) -> None:
        asked, now = instructions_in(message.headers), self._carrier.wall_ns()
        if asked.get("Nats-Expected-Stream", self.name) != self.name:
            raise ApiError(400, 10060, "expected stream does not match")
        identity = asked.get("Nats-Msg-Id", "")
        if identity in self._ids and now - self._ids[identity][1] < self.config["duplicate_window"]:
            answer({"stream": self.name, "seq": self._ids[identity][0], "duplicate": True})
            return
        admission.check_expectations(self.store, message.subject, asked, self._last_id)
        rollup = asked.get("Nats-Rollup", "").lower()
        if rollup and not self.config["allow_rollup_hdrs"]:
            raise ApiError(500, 10111, "rollup not permitted")
        if rollup not in ("", "sub", "all"):
            return  # a server drops it without a word
        admission.check_size(self.config, message)

        readers = [reader for reader in self.readers if reader.reads(message.subject)]
        if self.config["retention"] == "interest" and not readers:
            self.store.skip(now)
        else:
            admission.check_room(self.config, self.store, message)
            self._keep(message, now, rollup, readers)
        self._last_id = identity
        if identity:
            self._ids[identity] = self.store.last_seq, now
        answer({"stream": self.name, "seq": self.store.last_seq})
        self._let_readers_act()
        for reader in readers:
            reader.offer(self.store.last_seq)

    def _keep(self, message: Message, now: int, rollup: str, readers: list[Reader]) -> None:
        self.store.add(message, now)
        for reader in readers:
            reader.note_added()
        self._trim([message.subject])
        if rollup:
            self._purge(message.subject if rollup == "sub" else "", before=0, keep=1)
        if self._expiry.due is None:
            self._await_expiry()

    def update(self, config: Json) -> None:
        now, window = self._carrier.wall_ns(), self.config["duplicate_window"]
        self._ids = {identity: seen for identity, seen in self._ids.items() if now - seen[1] < window}
        old, self.config = self.config, config
        self._trim([])
        if config["max_msgs_per_subject"] < old["max_msgs_per_subject"]:  # a first limit waits for the next message
            self._trim(list(self.store.by_subject))
        self._await_expiry()
        self._let_readers_act()

    def _trim(self, subjects: list[str]) -> None:
        config, store = self.config, self.store
        for subject in subjects:
            while 0 < config["max_msgs_per_subject"] < len(store.by_subject.get(subject, ())):
                self._remove(store.by_subject[subject][0])
        if config["discard"] == "new":
            return
        while 0 < config["max_msgs"] < len(store.messages) or 0 < config["max_bytes"] < store.bytes:
            self._remove(store.first_seq)

    def _await_expiry(self) -> None:
        self._expiry.stop()
        oldest = self.store.messages.get(self.store.first_seq)
        if oldest and self.config["max_age"]:
            self._expiry.start(oldest.time + self.config["max_age"] + MILLISECOND - self._carrier.wall_ns())

    def _expire(self) -> None:
        limit = self._carrier.wall_ns() - self.config["max_age"]
        while (oldest := self.store.messages.get(self.store.first_seq)) and oldest.time <= limit:
            self._remove(oldest.seq)
        self._await_expiry()
        self._let_readers_act()

    def close(self) -> None:
        self._expiry.stop()

    def remove(self, seq: int) -> bool:
        was_there = self._remove(seq)
        self._let_readers_act()
        return was_there

    def _remove(self, seq: int) -> bool:
        stored = self.store.remove(seq)
        if stored:
            for reader in self.readers:
                reader.note_removed(stored)
        return bool(stored)

    def _let_readers_act(self) -> None:
        for reader in self.readers:
            reader.give_up_removed()

    def release(self, seq: int, by: Reader | None = None) -> None:
        """A consumer is through with that message. Its own need of it does not count."""
        retention, stored = self.config["retention"], self.store.messages.get(seq)
        if not stored or retention == "limits":
            return
        if retention == "workqueue" or not any(reader.needs(stored) for reader in self.readers if reader is not by):
            self.remove(seq)

    def release_unwanted(self, start: int) -> None:
        """After a consumer went, or changed its filter."""
        if self.config["retention"] == "interest" and not self.readers:
            self.store.remove_before(self.store.last_seq + 1)
        elif self.config["retention"] == "interest":
            for stored in list(self.store.matching([], start)):
                self.release(stored.seq)

    def purge(self, pattern: str, before: int, keep: int) -> int:
        count = self._purge(pattern, before, keep)
        self._let_readers_act()
        return count

    def _purge(self, pattern: str, before: int, keep: int) -> int:
        store, is_whole = self.store, pattern in ("", ">")
        if is_whole and (before > 1 or not (before or keep)):
            count = store.remove_before(before or store.last_seq + 1)
        elif is_whole and store.is_in_memory:  # there `keep` counts numbers, not messages
            count = store.remove_before(store.last_seq + 1 - keep) if 0 < keep < len(store.messages) else 0
        else:
            count = self._purge_matching(pattern or ">", before, keep)
        for reader in self.readers:
            if count and (is_whole or not store.is_in_memory):
                reader.recount()
            reader.note_purged(pattern)
        return count

    def _purge_matching(self, pattern: str, before: int, keep: int) -> int:
        """A server takes "before message 1" for no bound at all."""
        doomed = [each.seq for each in self.store.matching([pattern]) if before <= 1 or each.seq < before]
        doomed = doomed[: max(0, len(doomed) - keep)]
        remove = self._remove if self.store.is_in_memory else self.store.remove
        for seq in doomed:
            remove(seq)
        return len(doomed)

    def info(self) -> Json:
        return {
            "config": fields.shown(self.config),
            "created": timestamp(self._created),
            "state": self.store.state() | {"consumer_count": len(self.readers)},
            "ts": timestamp(self._carrier.wall_ns()),
        }
