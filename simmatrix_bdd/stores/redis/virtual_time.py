"""Makes the keys of a real server expire by the simulator's clock.

Each command that speaks of time becomes a script, and each script is given `clock.lua` in place of `redis`. So the
server keeps every deadline, far in its own future, and carries it through RENAME, PERSIST and the like. Before anybody
looks, the keys are deleted whose time has come.
"""

import hashlib
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ...errors import CannotTell
from .client import Client
from .commands import Command
from .table import EACH_KEY, Row, read_keys
from .wire import Words, encode

_FAR = 2**45
"""Milliseconds: over a thousand years."""
_LEAST_WORDS = {
    **dict.fromkeys(("TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME"), 2),
    **dict.fromkeys(("EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"), 3),
    **dict.fromkeys(("SETEX", "PSETEX", "RESTORE", "GETEX"), 4),
    "SET": 5,
    "TIME": 1,
}
_ON_REAL_TIME = re.compile(
    rb"\b(HP?EXPIRE(AT)?|HGETEX|HSETEX|MSETEX|XAUTOCLAIM|XCLAIM|XPENDING|FCALL(_RO)?|IDLETIME|MINID)\b", re.IGNORECASE
)
_SWEEP = f"""{EACH_KEY}
local now, soonest = tonumber(ARGV[1]), false
each_key(function(key)
  local at = redis.call('PEXPIRETIME', key)
  if at < 0 then return end
  if at < {_FAR} then
    at = now + redis.call('PTTL', key) + {_FAR}
    redis.call('PEXPIREAT', key, string.format('%.0f', at))
  end
  if at - {_FAR} <= now then redis.call('DEL', key) else soonest = math.min(soonest or at, at) end
end)
return soonest and soonest - {_FAR}
"""


class VirtualTime:
    """Of one server, for one case."""

    def __init__(self, client: Client, wall_ns: Callable[[], int], doubts: list[str]) -> None:
        if client.version < (7,):
            version = ".".join(map(str, client.version))
            raise CannotTell(f"{client.key}: in-process needs Redis 7 or Valkey, and found {version}: use @process")
        self.client, self._wall_ns, self._doubts = client, wall_ns, doubts
        self._scripts: dict[bytes, bytes] = {}
        self._next_sweep: float = math.inf

    def sweep(self) -> None:
        """It also takes over the deadlines that `setup` has set by the real clock."""
        soonest = self.client.call("EVAL", _SWEEP, 0, self._wall_ns() // 10**6)
        self._next_sweep = math.inf if soonest is None else soonest

    def catch_up(self) -> None:
        if self._wall_ns() // 10**6 >= self._next_sweep:
            self.sweep()

    def keys(self) -> dict[Row, float]:
        """Each with its deadline, in seconds since 1970. Negative if it has none."""
        self.catch_up()
        return {row: (at - _FAR) / 1000 for row, at in read_keys(self.client, "PEXPIRETIME").items()}

    def rewritten(self, command: Command) -> bytes:
        """What the server is sent in its place."""
        words, name = command.words, command.name
        self._note_real_time(command)
        if name == "SCRIPT" and command.word(1) == b"FLUSH":
            self._scripts.clear()
        elif name == "SCRIPT" and command.word(1) == b"LOAD" and len(words) == 3:
            self._learn(words[2])
        elif name in ("EVAL", "EVAL_RO") and len(words) > 2:
            self._learn(words[1])
            return self._as_script(name, words[1], words[2:])
        elif name in ("EVALSHA", "EVALSHA_RO") and len(words) > 2:
            if (source := self._scripts.get(words[1].lower())) is not None:
                return self._as_script(name.replace("SHA", ""), source, words[2:])
            if self.client.call("SCRIPT", "EXISTS", words[1]) == [1]:
                self._doubt("a script that no agent has loaded")
        elif len(words) >= _LEAST_WORDS.get(name, math.inf):
            return self._as_script("EVAL", b"return redis.pcall(unpack(ARGV))", [b"0", *words])
        return command.raw

    def _learn(self, source: bytes) -> None:
        self._scripts[hashlib.sha1(source, usedforsecurity=False).hexdigest().encode()] = source
        if found := _ON_REAL_TIME.search(source):
            self._doubt(found[1].decode().upper())

    def _as_script(self, name: str, source: bytes, rest: Words) -> bytes:
        """Its lines keep their numbers, and a `#!lua` line its place."""
        now = self._wall_ns() // 1000
        self._next_sweep = min(self._next_sweep, now // 1000 + 1)
        start = source.find(b"\n") + 1 if source.startswith(b"#!") else 0
        return encode(name, source[:start] + _prelude() + source[start:], *rest, now)

    def _note_real_time(self, command: Command) -> None:
        name = command.name
        options = command.words[2:4] if name in ("XADD", "XTRIM") else command.words[1:2] if name == "OBJECT" else []
        if found := _ON_REAL_TIME.search(b" ".join([*command.words[:1], *options])):
            self._doubt(found[1].decode().upper())
        elif name.endswith("SUBSCRIBE") and any(word.startswith(b"__key") for word in command.words[1:]):
            self._doubt("the notification of a key that expires")

    def _doubt(self, what: str) -> None:
        doubt = f"in Redis, {what} does not follow the virtual clock, so it cannot be tried in-process: use @process"
        if doubt not in self._doubts:
            self._doubts.append(doubt)


@cache
def _prelude() -> bytes:
    lines = (line.strip() for line in Path(__file__).with_name("clock.lua").read_text().splitlines())
    clock = " ".join(line for line in lines if not line.startswith("--"))
    return f"local redis = {clock}(redis, tonumber(table.remove(ARGV)), {_FAR}); local server = redis; ".encode()
