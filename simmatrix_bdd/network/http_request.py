"""One HTTP request to a loopback port, which is sent beside the case, so that this goes on meanwhile."""

import re
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

from ..contract.placeholders import fill_text

_EXPRESSION = re.compile(r"(\{\{.*?\}\})")
_MOST_BYTES = 1 << 20


def fill_path(template: str, values: Mapping[str, Any]) -> str:
    """What a placeholder gives is text: a slash or a question mark in it does not change the route."""
    parts = _EXPRESSION.split(template.strip())
    return "".join(
        _as_segment(fill_text(part, values)) if index % 2 else quote(part, safe="/?&=%:@+,;!$'()*[]")
        for index, part in enumerate(parts)
    )


def _as_segment(text: str) -> str:
    return "%2E" * len(text) if text in (".", "..") else quote(text, safe="")


class HttpRequest:
    def __init__(self, port: int, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> None:
        self.result: tuple[int, bytes] | Exception | None = None
        """The status and the start of the body, or why there is none."""
        self._socket = socket.socket()
        encoded = {name: value.encode(errors="surrogateescape") for name, value in headers.items()}
        self._request = port, method, path, encoded, body

    def send(self) -> None:
        """Returns once it has its result."""
        port, method, path, headers, body = self._request
        try:
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.sock = self._socket
                self._socket.connect(("127.0.0.1", port))
                with suppress(BrokenPipeError, ConnectionResetError):  # a server may answer before it has read all
                    connection.request(method, path, body, headers)
                response = connection.getresponse()
                self.result = response.status, response.read(_MOST_BYTES)
        except (OSError, HTTPException) as error:
            self.result = error

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
