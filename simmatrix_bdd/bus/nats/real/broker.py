"""One real nats-server, as the harness talks to it: on its monitoring port, and as a client that only publishes."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any, TypeVar

from ....errors import CannotTell
from ....masking import mask
from ..protocol.wire import Publish
from . import client

T = TypeVar("T")
Settings = dict[str, Any]
PATIENCE = 30.0
"""For the harness's own machinery. `bus.timeout` is about the agents, and may be much shorter."""


class RealBroker(ABC):
    client_port = 0
    """On this machine's loopback, like the next two. Zero while the broker is down."""
    route_port = 0
    monitor_port = 0
    route_address = ""
    """Where the other brokers reach it."""

    def __init__(self, host: int) -> None:
        self.host = host
        self.name = f"host-{host}"

    @abstractmethod
    def start(self, settings: Settings) -> None:
        """Start it with these settings and its own addresses, and return once it listens."""

    @abstractmethod
    def reload(self, settings: Settings) -> None:
        """Ask it to take other settings."""

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def output_if_ended(self) -> str | None:
        """Its last output, if it has ended."""

    def wait_for(self, what: str, look: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            self.check_alive()
            if time.monotonic() > deadline:
                raise CannotTell(f"the broker of host {self.host} did not {what} within {PATIENCE:g}s")
            time.sleep(0.003)
        return found

    def check_alive(self) -> None:
        if (output := self.output_if_ended()) is not None:
            raise CannotTell(f"the broker of host {self.host} has ended. Its last output:\n{mask(output)[-2000:]}")

    def monitor(self, path: str) -> dict[str, Any]:
        try:
            with closing(HTTPConnection("127.0.0.1", self.monitor_port, timeout=PATIENCE)) as connection:
                connection.request("GET", path)
                answer: dict[str, Any] = json.load(connection.getresponse())
        except (OSError, HTTPException, ValueError) as error:
            self.check_alive()
            raise CannotTell(f"the broker of host {self.host} did not answer {path}: {error}") from None
        return answer

    def publish(self, message: Publish) -> None:
        """Returns once the broker has taken the message."""
        try:
            client.publish(self.client_port, message, PATIENCE)
        except OSError as error:
            self.check_alive()
            what = f"{len(message.payload)} bytes on {message.subject}"
            raise CannotTell(f"the broker of host {self.host} did not take {what}: {error}") from None


def config_text(settings: Settings) -> bytes:
    """JSON is a subset of nats-server's configuration format, except for \\u escapes."""
    return json.dumps(settings, indent=1, ensure_ascii=False).encode()
