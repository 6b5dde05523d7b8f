"""The harness as a client of a real broker: one short connection for each message."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ..protocol.wire import ANY_SIZE, Control, Deliver, Frame, Parser, Publish, Subscribe

_CONNECT = Control("CONNECT", '{"verbose":false,"headers":true,"no_responders":true}')


def new_inbox() -> str:
    return f"_INBOX.{secrets.token_hex(11)}"


def publish(port: int, message: Publish, patience: float) -> None:
    """Returns once the broker on that loopback port has taken the message. Raises OSError if it has not."""
    with _sending(port, [message, Control("PING")], patience) as frames:
        next(frame for frame in frames if frame == Control("PONG"))


def request(port: int, message: Publish, patience: float) -> Deliver:
    """The first answer on `message.reply`, which may be the broker's own "no responders".

    Raises TimeoutError if the broker is silent for `patience` seconds, and another OSError if it takes no message.
    """
    with _sending(port, [Subscribe(message.reply, "", "1"), message], patience) as frames:
        return next(frame for frame in frames if isinstance(frame, Deliver))


@contextmanager
def _sending(port: int, frames: list[Frame], patience: float) -> Iterator[Iterator[Frame]]:
    with socket.create_connection(("127.0.0.1", port), timeout=patience) as connection:
        connection.sendall(b"".join(frame.encode() for frame in (_CONNECT, *frames)))
        yield _received(connection)


def _received(connection: socket.socket) -> Iterator[Frame]:
    parser = Parser(ANY_SIZE)
    while data := connection.recv(65536):
        for frame in parser.feed(data):
            if isinstance(frame, Control) and frame.verb == "-ERR":
                raise ConnectionError(frame.argument)
            if frame == Control("PING"):
                connection.sendall(Control("PONG").encode())
            yield frame
    raise ConnectionError("it hung up")
