"""The ways in which an HTTP call fails, at a stub or at another agent's port."""

from ..history.observed_flow import without_ids
from ..scenario.asks import Ask, Way
from .routes import StubReply

_WAYS: tuple[Way, ...] = ("breaks off", "gets a 503", "gets a 429", "loses its answer", "is never answered")
_JSON = {"Content-Type": "application/json"}
BUSY: dict[Way | None, StubReply] = {
    "gets a 503": StubReply(503, _JSON, b'{"error": "service unavailable"}'),
    "gets a 429": StubReply(429, _JSON | {"Retry-After": "1"}, b'{"error": "too many requests"}'),
}
READS = ("GET", "HEAD", "OPTIONS")
"""One whose answer is lost has done nothing."""
IDEMPOTENT = ("PUT", "DELETE")
"""HTTP lets a client repeat these when their answer is lost."""


def call_ask(instance: str, service: str, line: str, body: bytes, key: tuple[str, str] = ("", "")) -> Ask:
    """`line` is the method and the path."""
    action = without_ids(line.partition("?")[0], "/ ").replace('"', "%22")
    return Ask(instance, "call", service, action, _WAYS, key, line.encode(errors="replace") + body)
