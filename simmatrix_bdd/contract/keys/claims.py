"""`promises`, `survives` and `state`: what the fleet's owner says of its values."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from .section import Section
from .values import Many

Claim = Literal["duplicates", "reordering", "concurrency", "restarts", "crashes", "outages", "errors", "upgrades"]
CLAIMS: tuple[Claim, ...] = get_args(Claim)
HISTORY_TABLES = {
    "signals": ("n", "name", "payload", "accepted", "status", "answer", "at"),
    "messages": ("sender", "subject", "payload"),
    "calls": ("stub", "caller", "route", "body", "path"),
}
"""What a promise can read beside the named queries."""


def _sentence(text: str) -> str:
    if not text.strip():
        raise ValueError("a sentence that says what is promised")
    return " ".join(text.split())


Sentence = Annotated[str, AfterValidator(_sentence)]


class Promises(Section):
    always: dict[Sentence, str] = Field(default_factory=dict)
    """Sentences, each with SQL that returns the rows that break it. Checked in every generated scenario."""
    when_healthy: dict[Sentence, str] = Field(default_factory=dict)
    """The same, checked where no agent was missing and no message was lost."""
    sometimes: dict[Sentence, str] = Field(default_factory=dict)
    """Sentences, each with SQL that has to return a row in some scenario of a run that selects everything."""

    @property
    def all(self) -> dict[str, str]:
        return self.always | self.when_healthy

    def due(self, *, is_healthy: bool) -> list[str]:
        return list(self.all if is_healthy else self.always)


class StateKeys(Section):
    ignore: Many[str] = ()
    """Tables, columns, stubs and subjects that `survives` does not compare, such as outbox or jobs.attempts."""
    unordered: Many[str] = ()
    """JSON lists whose order `survives` does not compare, named in the same way, such as baskets.items."""
