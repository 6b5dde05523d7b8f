"""RESP2 and RESP3, as far as is needed to tell one frame from the next and to look inside."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Words = list[bytes]
_WORD = re.compile(rb""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\S+)""")
_ITEMS_EACH = {b"*": 1, b"~": 1, b">": 1, b"%": 2, b"|": 2}


class NotResp(ValueError):
    pass


class ErrorReply(NamedTuple):
    text: str


class Frame(NamedTuple):
    raw: bytes
    value: Any
    """Bytes, an integer, `None`, an ErrorReply, or a list of such. A map is a list too."""

    @property
    def is_push(self) -> bool:
        return self.raw.startswith(b">")


class _Incomplete(Exception):
    pass


def encode(*words: bytes | str | int) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%b\r\n" % (len(part), part) for part in parts)


class ReplyReader:
    def __init__(self) -> None:
        self.unread = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Raises NotResp, and then `unread` begins with the frame that is none."""
        self.unread += data
        while self.unread:
            try:
                value, end = self._frame()
            except _Incomplete:
                return
            except (ValueError, RecursionError) as error:
                raise NotResp(error) from None
            frame = Frame(bytes(self.unread[:end]), value)
            del self.unread[:end]
            yield frame

    def _frame(self) -> tuple[Any, int]:
        return self._value(0)

    def _value(self, start: int) -> tuple[Any, int]:
        if (end := self.unread.find(b"\r\n", start)) < 0:
            raise _Incomplete
        kind, line, after = bytes(self.unread[start : start + 1]), bytes(self.unread[start + 1 : end]), end + 2
        if kind in b"+,#(":
            return line, after
        if kind == b"-":
            return ErrorReply(line.decode(errors="replace")), after
        if kind == b":":
            return int(line), after
        if kind == b"_" or (size := int(line)) < 0:
            return None, after
        if kind in b"$=!":
            if len(self.unread) < after + size + 2:
                raise _Incomplete
            text = bytes(self.unread[after : after + size])
            return ErrorReply(text.decode(errors="replace")) if kind == b"!" else text, after + size + 2
        if kind not in _ITEMS_EACH:
            raise ValueError(f"no frame begins with {kind!r}")
        items = []
        for _ in range(size * _ITEMS_EACH[kind]):
            item, after = self._value(after)
            items.append(item)
        return self._value(after) if kind == b"|" else (items, after)  # attributes stand before their reply


class CommandReader(ReplyReader):
    """Each value is a list of words. The server does not answer an empty one."""

    def _frame(self) -> tuple[Words, int]:
        if self.unread.startswith(b"*"):
            words, end = self._value(0)
            if not all(isinstance(word, bytes) for word in words or ()):
                raise ValueError("a command has only strings")
            return words or [], end
        if (end := self.unread.find(b"\n")) < 0:
            raise _Incomplete
        return [_inline_word(word) for word in _WORD.finditer(bytes(self.unread[:end]))], end + 1


def _inline_word(word: re.Match[bytes]) -> bytes:
    if word[1] is not None:
        return re.sub(rb"\\(x[0-9a-fA-F]{2}|.)", _unescaped, word[1])
    return word[3] or word[2].replace(b"\\'", b"'")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if len(code := escape[1]) > 1:
        return bytes([int(code[1:], 16)])
    return {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}.get(code, code)
