"""A container's attached stream. This is all that touches private parts of the Docker SDK, which has an upper bound."""

from collections.abc import Iterator
from socket import socket

from docker import APIClient
from docker.utils.socket import frames_iter


class Attached:
    def __init__(self, api: APIClient, container: str, *, with_stdin: bool = False) -> None:
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1) if with_stdin else None
        self._stream = api.attach_socket(container, streams)

    def output(self, *, is_tty: bool) -> Iterator[bytes]:
        return (data for _, data in frames_iter(self._stream, tty=is_tty))

    def own_socket(self) -> socket:
        """It stays open when this is closed."""
        duplicate: socket = self._stream._sock.dup()
        return duplicate

    def close(self) -> None:
        self._stream._response.close()
