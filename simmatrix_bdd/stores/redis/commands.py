"""What a command is: work or mere upkeep, a read or a write, and whether its reply shows an effect."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .wire import ErrorReply, Words

SCRIPTS = frozenset({"EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "FCALL", "FCALL_RO"})
SUBSCRIBING = frozenset(f"{kind}{verb}" for kind in ("", "P", "S") for verb in ("SUBSCRIBE", "UNSUBSCRIBE"))
_UPKEEP = SUBSCRIBING | {
    *("HELLO", "AUTH", "SELECT", "CLIENT", "PING", "ECHO", "INFO", "COMMAND", "CONFIG", "CLUSTER", "ROLE"),
    *("READONLY", "READWRITE", "QUIT", "RESET", "MULTI", "DISCARD", "UNWATCH", "SCRIPT"),
}
_ALSO_WRITING = frozenset({"EVAL", "EVALSHA", "FCALL", "PUBLISH", "SPUBLISH"})
_ZERO_IS_NO_CHANGE = frozenset(
    {
        *("DEL", "UNLINK", "SETNX", "MSETNX", "HSETNX", "RENAMENX", "COPY", "MOVE", "HDEL", "SADD", "SREM", "SMOVE"),
        *("LREM", "LPUSHX", "RPUSHX", "ZREM", "ZREMRANGEBYSCORE", "ZREMRANGEBYRANK", "ZREMRANGEBYLEX"),
        *("XACK", "XDEL", "XTRIM", "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT", "PERSIST"),
    }
)
_SHAPE = re.compile(rb"([a-z_]{1,30})(?:$|([:./-]))")


@dataclass
class Command:
    words: Words
    raw: bytes
    queued: "list[Command]" = field(default_factory=list)
    """Of an EXEC: its transaction."""
    is_queued: bool = False
    """It stands between MULTI and EXEC."""

    @cached_property
    def name(self) -> str:
        return self.words[0].decode(errors="replace").upper() if self.words else ""

    def word(self, index: int) -> bytes:
        """In upper case, and empty if there is none."""
        return self.words[index].upper() if index < len(self.words) else b""

    @property
    def is_work(self) -> bool:
        """Not what a client library says by itself, in its handshake and its health checks."""
        if self.is_queued or not self.words:
            return False
        return bool(self.queued) if self.name == "EXEC" else self.name not in _UPKEEP

    def may_write(self, writes: frozenset[str]) -> bool:
        """`writes` are the server's own names. Nobody knows what a script will do."""
        names = {self.name, f"{self.name}|{self.word(1).decode(errors='replace')}"}
        return bool(names & writes or names & _ALSO_WRITING) or any(each.may_write(writes) for each in self.queued)

    def has_written(self, writes: frozenset[str], reply: Any) -> bool:
        """A poll of an empty list, or a lock that was not got, is no commit."""
        if isinstance(reply, ErrorReply) or (self.is_queued and reply == b"QUEUED") or not self.may_write(writes):
            return False
        if self.queued:
            return any(each.has_written(writes, own) for each, own in zip(self.queued, reply or (), strict=False))
        if self.name in SCRIPTS or self.name == "GETSET" or (self.name == "SET" and self._has_option(b"GET")):
            return True
        return reply not in (None, []) and not (reply == 0 and self.name in _ZERO_IS_NO_CHANGE)

    def _has_option(self, option: bytes) -> bool:
        return option in map(bytes.upper, self.words[3:])

    def action(self, writes: frozenset[str]) -> str:
        """Such as `INCR stock:*`. Only a key's first word is kept, since the rest may be an id."""
        if self.queued:
            first = next((each for each in self.queued if each.may_write(writes)), self.queued[0])
            return f"MULTI {first.action(writes)}"
        name = re.sub(r"[^\w.]", "?", self.name)
        if not (shape := _SHAPE.match(self._key())):
            return name
        return f"{name} {shape[1].decode()}{shape[2].decode()}*" if shape[2] else f"{name} {shape[1].decode()}"

    def _key(self) -> bytes:
        place = 1
        if self.name in SCRIPTS:
            place = len(self.words) if self.word(2) == b"0" else 3
        elif self.name in ("XREAD", "XREADGROUP"):
            place = self.place_of(b"STREAMS") + 1
        elif self.name in ("XGROUP", "XINFO", "OBJECT"):
            place = 2
        return self.words[place] if place < len(self.words) else b""

    def place_of(self, option: bytes) -> int:
        """Of an option of XREAD or XREADGROUP. Past the end if it is not given."""
        for place in range(4 if self.name == "XREADGROUP" else 1, len(self.words)):
            if self.word(place) == option:
                return place
            if self.word(place) == b"STREAMS":
                break
        return len(self.words)
