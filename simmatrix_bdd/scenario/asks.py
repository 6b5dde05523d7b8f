"""What an agent asks of something else, and the ways in which that can fail."""

from typing import Literal, NamedTuple, get_args

AskKind = Literal["connection", "statement", "commit", "command", "call", "request", "publish", "ack"]
Refusal = Literal[
    "is refused",
    "breaks off",
    "finds the store locked",
    "meets a conflict",
    "gets a 503",
    "gets a 429",
    "finds no responders",
    "never arrives",
]
"""Nothing has happened. `breaks off` is a lost connection, and a conflict is a serialization failure or a deadlock."""
LostAnswer = Literal["loses its answer", "is never answered"]
"""It has happened. Then the connection breaks, or all stays silent until the agent gives up."""
Way = Refusal | LostAnswer

JETSTREAM = "JetStream"
"""The service that takes a publish or an ack."""
ASK_KINDS: tuple[AskKind, ...] = get_args(AskKind)
LOST_ANSWERS: tuple[Way, ...] = get_args(LostAnswer)
WAYS: tuple[Way, ...] = (*get_args(Refusal), *LOST_ANSWERS)


class Ask(NamedTuple):
    instance: str
    kind: AskKind
    service: str
    """A store, a stub or an agent, by its name in the contract; or JetStream."""
    action: str
    """What is asked, the same in every run and so without ids or values: `INSERT orders`, `POST /charges`, `SET`.

    That of a commit is the first write of its transaction. A connection has none.
    """
    ways: tuple[Way, ...]
    """Only those in which it could really fail at this moment. The first is how it fails while the service is down."""
    key: tuple[str, str] = ("", "")
    """The header by which the service would know a repeat, and its value."""
    content: bytes = b""
    """What tells it from another with that action."""

    @property
    def target(self) -> str:
        """As a step names it."""
        return f"{self.service}: {self.action}" if self.action else self.service

    def repeats(self, earlier: "Ask") -> bool:
        has_its_key = bool(self.key[1]) and self.key == earlier.key
        is_alike = (self.kind, self.target) == (earlier.kind, earlier.target)
        return is_alike and (has_its_key or self.content == earlier.content)
