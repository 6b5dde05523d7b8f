"""`signal` and `signals`: how work enters the fleet."""

from typing import Annotated, Any

from pydantic import Field, JsonValue

from .. import placeholders
from ..payloads import leaves
from .section import Section
from .values import HeaderName, HttpLine, HttpStatus, Many, Name, Subject, Verbatim

DIRECT = "signal"
"""What the handler `consumes` that takes a signal by HTTP or by command."""

USUAL = "signal"
"""What `earlier`, journeys and their steps call the usual signal."""
_REPLACES = {
    "subject": ("agent", "http", "command", "status"),
    "agent": ("subject", "request"),
    "http": ("subject", "request", "command"),
    "command": ("subject", "request", "http", "status", "headers"),
    "payload": ("payload_file", "vary"),
    "payload_file": ("payload", "vary"),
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
    may_refuse: Many[Annotated[int, Field(ge=1, le=999)]] = ()
    """Statuses, exit statuses or service error codes that are a right answer too."""
    headers: dict[HeaderName, Verbatim] = Field(default_factory=dict)
    """NATS or HTTP headers. They may use placeholders."""
    payload: bytes | JsonValue = Field(default_factory=dict)
    """Sent as JSON, in which strings may use placeholders. `!!binary` is sent as bytes."""
    payload_file: str | None = None
    """Instead of `payload`: a file whose bytes are sent as they are."""
    files: dict[Name, str] = Field(default_factory=dict)
    """Files of which each signal gets a fresh copy that the agents can read, at {{ files.NAME }}."""
    vary: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """For `simmatrix explore`: a JSON Schema for each field of the payload that may differ, by name or dotted path."""

    @property
    def templates(self) -> list[str]:
        return [*leaves(self.payload), *self.headers.values(), *self.command, self.http or ""]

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


def signal_name(spelled: str) -> str:
    """From its name in `earlier` or a journey to the one in use, which is empty for the usual signal."""
    return "" if spelled == USUAL else spelled


def earlier_parts(signal: Signal) -> set[tuple[str, ...]]:
    """What it takes from earlier signals: a name as the contract spells it, and then `answer` or `payload`."""
    return {path[1:3] for path in placeholders.paths_in(signal.templates) if path[0] == "earlier"}


def direct_channel(agent: str) -> str:
    return f"signal to {agent}"


def is_direct(channel: str) -> bool:
    return " " in channel
