"""The NATS client protocol, both ways, as frames. Used by the in-memory broker and by the proxy."""

from dataclasses import dataclass

MAX_CONTROL_LINE = 4096
MAX_PAYLOAD = 1024 * 1024
ANY_SIZE = 1 << 30
"""The limit for what a broker sends, which it has checked itself."""


class ProtocolError(Exception):
    """The bytes are not NATS. The text is what nats-server answers before it hangs up."""


@dataclass(frozen=True, slots=True)
class Publish:
    """PUB or HPUB."""

    subject: str
    reply: str
    headers: bytes
    payload: bytes

    def encode(self) -> bytes:
        return _with_body("PUB", self.subject, self.reply, self.headers, self.payload)


@dataclass(frozen=True, slots=True)
class Deliver:
    """MSG or HMSG."""

    sid: str
    subject: str
    reply: str
    headers: bytes
    payload: bytes

    def encode(self) -> bytes:
        return _with_body("MSG", f"{self.subject} {self.sid}", self.reply, self.headers, self.payload)


@dataclass(frozen=True, slots=True)
class Subscribe:
    subject: str
    queue: str
    sid: str

    def encode(self) -> bytes:
        return _line("SUB", self.subject, self.queue, self.sid)


@dataclass(frozen=True, slots=True)
class Unsubscribe:
    sid: str
    after: int = 0
    """End it only once it has had this many messages in all."""

    def encode(self) -> bytes:
        return _line("UNSUB", self.sid, str(self.after or ""))


@dataclass(frozen=True, slots=True)
class Control:
    """CONNECT, INFO, PING, PONG, +OK or -ERR."""

    verb: str
    argument: str = ""

    def encode(self) -> bytes:
        return _line(self.verb, self.argument)


Frame = Publish | Deliver | Subscribe | Unsubscribe | Control


def _line(*words: str) -> bytes:
    return " ".join(filter(None, words)).encode(errors="surrogateescape") + b"\r\n"


def _with_body(verb: str, address: str, reply: str, headers: bytes, payload: bytes) -> bytes:
    if headers:
        line = _line("H" + verb, address, reply, str(len(headers)), str(len(headers) + len(payload)))
    else:
        line = _line(verb, address, reply, str(len(payload)))
    return b"".join((line, headers, payload, b"\r\n"))


def _number(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 19):
        raise ProtocolError("Unknown Protocol Operation")
    return int(word)


class Parser:
    """Turns a byte stream, however it is chopped, into frames: `feed`, then iterate."""

    def __init__(self, max_payload: int = MAX_PAYLOAD) -> None:
        self._buffer = bytearray()
        self._max_payload = max_payload

    def feed(self, data: bytes) -> "Parser":
        self._buffer += data
        return self

    def __iter__(self) -> "Parser":
        return self

    def __next__(self) -> Frame:
        buffer = self._buffer
        end = buffer.find(b"\n")
        if (len(buffer) if end < 0 else end) > MAX_CONTROL_LINE and not buffer.startswith((b"CONNECT", b"INFO")):
            raise ProtocolError("maximum control line exceeded")
        if end < 0:
            raise StopIteration
        verb, *words = [word.decode(errors="surrogateescape") for word in buffer[:end].split()] or [""]
        verb = verb.upper()
        frame: Frame
        if verb in ("PUB", "HPUB", "MSG", "HMSG"):
            return self._message(verb, words, end + 1)
        if verb == "SUB" and len(words) in (2, 3):
            frame = Subscribe(words[0], words[1] if len(words) == 3 else "", words[-1])
        elif verb == "UNSUB" and len(words) in (1, 2):
            frame = Unsubscribe(words[0], *map(_number, words[1:]))
        elif verb in ("CONNECT", "INFO", "PING", "PONG", "+OK", "-ERR"):
            frame = Control(verb, buffer[:end].strip()[len(verb) :].strip().decode(errors="surrogateescape"))
        else:
            raise ProtocolError("Unknown Protocol Operation")
        del buffer[: end + 1]
        return frame

    def _message(self, verb: str, words: list[str], start: int) -> Publish | Deliver:
        sizes, names = (2 if verb[0] == "H" else 1), (1 if verb.endswith("PUB") else 2)
        if len(words) - sizes - names not in (0, 1):
            raise ProtocolError("Unknown Protocol Operation")
        total = _number(words[-1])
        split = _number(words[-2]) if sizes == 2 else 0
        if total > self._max_payload:
            raise ProtocolError("Maximum Payload Violation")
        buffer, end = self._buffer, start + total
        if len(buffer) < end + 2:
            raise StopIteration
        if split > total or buffer[end : end + 2] != b"\r\n":
            raise ProtocolError("Unknown Protocol Operation")
        headers, payload = bytes(buffer[start : start + split]), bytes(buffer[start + split : end])
        del buffer[: end + 2]
        reply = "".join(words[names:-sizes])
        if names == 1:
            return Publish(words[0], reply, headers, payload)
        return Deliver(words[1], words[0], reply, headers, payload)
