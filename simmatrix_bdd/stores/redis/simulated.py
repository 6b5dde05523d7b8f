"""A connection to Redis in the simulator, where the server must never wait for anything in real time.

A blocking command is tried inside a MULTI, where it returns at once. It is tried again after each write, until it has
something or its time is up on the virtual clock.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from ...network.conversation import Line
from ..server_store import Caller
from .commands import SCRIPTS, Command
from .conversation import RedisConversation
from .virtual_time import VirtualTime
from .wire import ErrorReply, Frame, ReplyReader, Words, encode

_TIMEOUT_AT = dict.fromkeys(("BLPOP", "BRPOP", "BLMOVE", "BRPOPLPUSH", "BZPOPMIN", "BZPOPMAX"), -1)
_TIMEOUT_AT |= {"BLMPOP": 1, "BZMPOP": 1}


@dataclass(eq=False)
class _Blocked:
    words: Words
    newest: list[tuple[int, bytes]]
    """Where an XREAD has `$`, and of which stream. The first try finds out which id that stands for."""
    replies: list[Frame] = field(default_factory=list)
    is_late: bool = False


class Waiters:
    """The blocked connections of one server. They try one at a time, so that the oldest is served first."""

    def __init__(self) -> None:
        self._all: list[SimulatedConversation] = []
        self._due: deque[SimulatedConversation] = deque()
        self.trying: SimulatedConversation | None = None

    def call_up(self, waiter: "SimulatedConversation") -> None:
        if waiter not in self._all:
            self._all.append(waiter)
        self._due.append(waiter)
        self._next()

    def wake(self) -> None:
        self._due = deque(self._all)
        self._next()

    def end_turn(self, waiter: "SimulatedConversation", *, leaves: bool) -> None:
        if leaves:
            self._all = [other for other in self._all if other is not waiter]
            self._due = deque(other for other in self._due if other is not waiter)
        if self.trying is waiter:
            self.trying = None
        self._next()

    def _next(self) -> None:
        while self._due and not self.trying:
            if not (waiter := self._due.popleft()).is_cut_off:
                self.trying = waiter
                waiter.try_blocked()


class SimulatedConversation(RedisConversation):
    def __init__(self, line: Line, caller: Caller, store: str, time: VirtualTime, waiters: Waiters) -> None:
        super().__init__(line, caller, store, time.client.writes)
        self._time, self._waiters = time, waiters
        self._blocked: _Blocked | None = None

    @property
    def awaits_server(self) -> bool:
        return self._waiters.trying is self or len(self.awaited) > (1 if self._blocked else 0)

    def transmit(self, command: Command) -> None:
        if (seconds := _timeout(command)) is None:
            self._time.catch_up()
            return super().transmit(Command(command.words, self._time.rewritten(command)))
        blocked = self._blocked = _Blocked(command.words[:], _newest(command))
        self.is_held = True
        if seconds:
            self.line.later(seconds, partial(self._time_out, blocked))
        self._waiters.call_up(self)

    def _time_out(self, blocked: _Blocked) -> None:
        if blocked is self._blocked:
            blocked.is_late = True
            self._waiters.call_up(self)

    def try_blocked(self) -> None:
        assert self._blocked
        self._time.catch_up()
        looks = [encode("XREVRANGE", key, "+", "-", "COUNT", 1) for _, key in self._blocked.newest]
        self.line.to_server(b"".join([encode("MULTI"), encode(*self._blocked.words), *looks, encode("EXEC")]))

    def take_reply(self, frame: Frame) -> None:
        if not (blocked := self._blocked) or len(self.awaited) > 1:
            return super().take_reply(frame)
        blocked.replies.append(frame)
        if len(blocked.replies) < 3 + len(blocked.newest):
            return
        reply = _outcome(blocked)
        is_served = reply.value is not None or blocked.is_late
        if is_served:
            self._blocked, self.is_held = None, False
        self._waiters.end_turn(self, leaves=is_served)
        if is_served:
            super().take_reply(reply)

    def after_write(self, command: Command) -> None:
        if command.name in (*SCRIPTS, "EXEC", "PUBLISH", "SPUBLISH"):
            self._time.client.call("PING")  # by its answer, the server has written to all subscribers
        self._waiters.wake()

    def has_ended(self) -> None:
        super().has_ended()
        self._blocked = None
        self._waiters.end_turn(self, leaves=True)
        if following := self._waiters.trying:
            following.line.later(0, lambda: None)  # so that its relay is served


def _timeout(command: Command) -> float | None:
    """In seconds, and 0 for ever. `None` if it does not block, or if the server will refuse it."""
    if command.is_queued:
        return None
    try:
        if command.name in ("XREAD", "XREADGROUP"):
            seconds = int(command.words[command.place_of(b"BLOCK") + 1]) / 1000
        else:
            seconds = float(command.words[_TIMEOUT_AT[command.name]])
    except (LookupError, ValueError):
        return None
    return seconds if 0 <= seconds < math.inf else None


def _newest(command: Command) -> list[tuple[int, bytes]]:
    if command.name != "XREAD":
        return []
    words, first = command.words, command.place_of(b"STREAMS") + 1
    streams = (len(words) - first) // 2
    return [(at, words[at - streams]) for at in range(first + streams, len(words)) if words[at] == b"$"]


def _outcome(blocked: _Blocked) -> Frame:
    """Of the try that has just ended: the reply that the command would have had by itself."""
    replies, newest = blocked.replies, blocked.newest
    blocked.replies, blocked.newest = [], []
    if refusal := next((each for each in replies if isinstance(each.value, ErrorReply)), None):
        return refusal
    if replies[-1].value is None:  # a key that the connection watches has changed
        return replies[-1]
    own, *looks = ReplyReader().feed(replies[-1].raw.partition(b"\r\n")[2])
    for (place, _), look in zip(newest, looks, strict=True):
        blocked.words[place] = look.value[0][0] if look.value and isinstance(look.value, list) else b"0"
    return own
