"""Reads all keys of a server, in one consistent view, as a table."""

import json
import math
from contextlib import suppress
from typing import Any

from .client import Client

COLUMNS = ("key", "type", "value")
Row = tuple[str | bytes, str, str | bytes]
EACH_KEY = """
local function each_key(visit)
  for db in string.gmatch(redis.call('INFO', 'keyspace'), 'db(%d+):keys') do
    redis.call('SELECT', db)
    for _, key in ipairs(redis.call('KEYS', '*')) do visit(key, tonumber(db)) end
  end
end
"""
_READ = f"""{EACH_KEY}
local readers = {{
  string = {{'GET'}}, hash = {{'HGETALL'}}, list = {{'LRANGE', 0, -1}}, set = {{'SMEMBERS'}},
  zset = {{'ZRANGE', 0, -1, 'WITHSCORES'}}, stream = {{'XRANGE', '-', '+'}}, ['ReJSON-RL'] = {{'JSON.GET'}},
}}
local rows = {{}}
each_key(function(key, db)
  local kind = redis.call('TYPE', key).ok
  local reader = readers[kind] or {{'DUMP'}}
  rows[#rows + 1] = {{db, key, kind, redis.call(reader[1], key, unpack(reader, 2)), redis.call(ARGV[1], key)}}
end)
return rows
"""


def read_keys(client: Client, ask_life: str) -> dict[Row, int]:
    """In the order of their keys, each with the answer to the command `ask_life`, such as PTTL."""
    found = sorted(client.call("EVAL", _READ, 0, ask_life), key=lambda row: row[:2])
    return {(_key(db, key), kind.decode(), _value(kind, value)): life for db, key, kind, value, life in found}


def _key(db: int, key: bytes) -> str | bytes:
    return _text_or_bytes(b"db%d/%b" % (db, key) if db else key)


def _value(kind: bytes, value: Any) -> str | bytes:
    match kind:
        case b"string" | b"ReJSON-RL":
            return _text_or_bytes(value)
        case b"hash":
            return _json(dict(sorted(_fields(value).items())))
        case b"list":
            return _json([*map(_text, value)])
        case b"set":
            return _json(sorted(map(_text, value)))
        case b"zset":
            return _json({member: _score(score) for member, score in _fields(value).items()})
        case b"stream":
            return _json([{"id": _text(number), "fields": _fields(fields)} for number, fields in value])
    return _json(value.hex())


def _fields(pairs: list[bytes]) -> dict[str, str]:
    return {_text(name): _text(value) for name, value in zip(pairs[::2], pairs[1::2], strict=True)}


def _score(text: str) -> int | float | str:
    """JSON has no infinity."""
    if not math.isfinite(score := float(text)):
        return text
    return int(score) if score.is_integer() and abs(score) < 2**53 else score


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")


def _text_or_bytes(value: bytes) -> str | bytes:
    with suppress(UnicodeDecodeError):
        return value.decode()
    return value
