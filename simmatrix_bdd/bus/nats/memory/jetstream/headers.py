"""The headers of messages: those that instruct JetStream, and those that it writes."""

from ...protocol.wire import Publish
from .base import Json, Unsupported

_OBEYED = {
    "Nats-Msg-Id",
    "Nats-Expected-Stream",
    "Nats-Expected-Last-Sequence",
    "Nats-Expected-Last-Subject-Sequence",
    "Nats-Expected-Last-Msg-Id",
    "Nats-Rollup",
}
_DESCRIPTIVE = {
    "Nats-Stream",
    "Nats-Subject",
    "Nats-Sequence",
    "Nats-Last-Sequence",
    "Nats-Time-Stamp",
    "Nats-Msg-Size",
    "Nats-Service-Error",
    "Nats-Service-Error-Code",
}
"""An agent may pass these on with a message that it has read. They ask nothing of a server."""


def instructions_in(block: bytes) -> dict[str, str]:
    """The headers that JetStream obeys. Any other that is addressed to a server is refused."""
    text = block.decode(errors="surrogateescape")
    found: dict[str, str] = {}
    for line in text.split("\r\n")[1:]:
        name, _, value = line.partition(":")
        if name.startswith("Nats-") and name not in _OBEYED and name not in _DESCRIPTIVE:
            raise Unsupported(f"the header {name}")
        # A server looks only at the first place where the name occurs, even if that is inside another header.
        if name in _OBEYED and text[: text.index(name)].endswith("\r\n"):
            found.setdefault(name, value.lstrip(" "))
    return {name: value for name, value in found.items() if value}


def with_headers(block: bytes, headers: Json) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return (block or b"NATS/1.0\r\n\r\n").removesuffix(b"\r\n") + lines.encode(errors="surrogateescape") + b"\r\n"


def status(subject: str, line: str, headers: Json | None = None, reply: str = "") -> Publish:
    """A message without a body, such as "404 No Messages"."""
    return Publish(subject, reply, with_headers(f"NATS/1.0 {line}\r\n\r\n".encode(), headers or {}), b"")
