"""`signal` and `signals`: how work enters the fleet."""

from typing import Any

from pydantic import Field, JsonValue

from .section import Section
from .values import HeaderName, HttpLine, HttpStatus, Many, Name, Subject, Verbatim

DIRECT = "signal"
"""What the handler `consumes` that takes a signal by HTTP or by command."""

_REPLACES = {
    "subject": ("agent", "http", "command", "status"),
    "agent": ("subject", "request"),
    "http": ("subject", "request", "command"),
    "command": ("subject", "request", "http", "status", "headers"),
    "payload": ("payload_file",),
    "payload_file": ("payload",),
}
"""For each key of a named signal, the keys of the usual one that it leaves no room for."""


class Signal(Section):
    description: str = ""
    """What readers of the features call it, such as "an order of tea and jam"."""
    subject: Subject | None = None
    """Where the harness publishes it."""
    request: bool = False
    """With `subject`: it is sent with a reply inbox, and an answer is expected."""
    agent: Name | None = None
    """Instead of `subject`: the agent that takes it, by `http` or by `command`. Its handler consumes `signal`."""
    http: HttpLine | None = None
    """A method and a path, such as POST /orders. The path may use placeholders."""
    command: Many[Verbatim] = ()
    """A program that hands it over, with the payload on its standard input. Exit status 0 means accepted."""
    status: HttpStatus | None = None
    """The HTTP status that means accepted. Default: any from 200 to 299."""
    headers: dict[HeaderName, Verbatim] = Field(default_factory=dict)
    """NATS or HTTP headers. They may use placeholders."""
    payload: bytes | JsonValue = Field(default_factory=dict)
    """Sent as JSON, in which strings may use placeholders. `!!binary` is sent as bytes."""
    payload_file: str | None = None
    """Instead of `payload`: a file whose bytes are sent as they are."""
    files: dict[Name, str] = Field(default_factory=dict)
    """Files of which each signal gets a fresh copy that the agents can read, at {{ files.NAME }}."""

    @property
    def is_answered(self) -> bool:
        """Whether the fleet accepts or refuses it."""
        return bool(self.agent or self.request)

    @property
    def channel(self) -> str:
        """Its place in the flow: its subject, or words that no subject can equal."""
        return direct_channel(self.agent) if self.agent else self.subject or DIRECT


class NamedSignal(Signal):
    """What it does not say is as in `signal`."""

    dropped_by: Many[Name] = ()
    """Agents that receive what follows from this signal, and neither publish nor store anything for it."""

    def over(self, usual: Signal) -> Signal:
        own = self.model_fields_set - {"dropped_by"}
        replaced = {key for given in own for key in _REPLACES.get(given, ())}
        values: dict[str, Any] = {key: getattr(usual, key) for key in usual.model_fields_set - replaced}
        return Signal.model_construct(**values | {key: getattr(self, key) for key in own})


def direct_channel(agent: str) -> str:
    return f"signal to {agent}"


def is_direct(channel: str) -> bool:
    return " " in channel
