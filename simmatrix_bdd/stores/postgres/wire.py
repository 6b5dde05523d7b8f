"""The messages of PostgreSQL's protocol, version 3. Each is kept whole: a type byte, a length, and its body."""

import struct
from collections.abc import Iterator

_INT = struct.Struct("!i")
CANCEL_REQUEST, SSL_REQUEST, GSSENC_REQUEST = 80877102, 80877103, 80877104
"""What a client's first packet may have in the place of a version."""


def number_at(data: bytes | bytearray, offset: int) -> int:
    return int(_INT.unpack_from(data, offset)[0])


def number(value: int) -> bytes:
    return _INT.pack(value)


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + number(len(body) + 4) + body


def query(sql: str) -> bytes:
    return message(b"Q", sql.encode(errors="surrogateescape") + b"\0")


def text(raw: bytes) -> str:
    """`query` turns it into the same bytes again, whatever the client's encoding."""
    return raw.decode(errors="surrogateescape")


def strings(whole: bytes, count: int) -> list[bytes]:
    """Those that its body begins with."""
    return [*whole[5:].split(b"\0", count), *[b""] * count][:count]


def error(severity: str, state: str, words: str) -> bytes:
    return message(b"E", f"S{severity}\0V{severity}\0C{state}\0M{words}\0\0".encode())


def fields(whole: bytes) -> dict[str, str]:
    """Of an error, by their letters: V is its severity, C its SQLSTATE, M its message and R the server's routine."""
    return {field[0]: field[1:] for field in text(whole[5:]).split("\0") if field}


def startup_parameters(packet: bytes) -> dict[str, str]:
    parts = text(packet[8:]).split("\0")
    return dict(zip(parts[::2], parts[1::2], strict=False))


def bound_values(bind: bytes) -> Iterator[bytes]:
    """As far as they can be read."""
    position = 5 + sum(len(name) + 1 for name in strings(bind, 2))
    position += 2 + 2 * int.from_bytes(bind[position : position + 2])
    count, position = int.from_bytes(bind[position : position + 2]), position + 2
    while count and position + 4 <= len(bind):
        size = max(number_at(bind, position), 0)
        yield bind[position + 4 : position + 4 + size]
        count, position = count - 1, position + 4 + size


class Messages:
    """Cuts one direction of a connection into messages."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """A length that is too short is taken as the least, so that whoever gets the message finds the mistake."""
        rest, found, start = self._rest, [], 0
        rest += data
        while start + 5 <= len(rest) and (end := start + 1 + max(number_at(rest, start + 1), 4)) <= len(rest):
            found.append(bytes(rest[start:end]))
            start = end
        del rest[:start]
        return found
