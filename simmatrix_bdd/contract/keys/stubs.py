"""`stubs`: outside HTTP services, which the harness plays."""

from typing import Literal, Self, get_args

from pydantic import Field, JsonValue, model_validator

from .section import Section
from .values import HeaderName, HttpLine, HttpStatus, PositiveDuration, Verbatim

StubMode = Literal["up", "down", "failing", "slow"]
STUB_MODES: tuple[StubMode, ...] = get_args(StubMode)


class StubRoute(Section):
    status: HttpStatus = 200
    """The status of the answer."""
    body: JsonValue = Field(default=None, alias="json")
    """The answer, as JSON. Strings may use placeholders; `input` is the body of the call."""
    text: Verbatim | None = None
    """Instead of `json`: the answer as text. It may use placeholders too."""
    headers: dict[HeaderName, Verbatim] = Field(default_factory=dict)
    """Headers of the answer, such as Content-Type."""
    counted: bool = True
    """`false`: calls of this route are no effect, as for a login or a lookup, and may come any number of times."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.body is not None and self.text is not None:
            raise ValueError("json or text, not both")
        return self


class Stub(Section):
    routes: dict[HttpLine, StubRoute] = Field(min_length=1)
    """Answers by method and path, such as POST /charges. `*` stands for any text between two slashes."""
    idempotency_key: HeaderName | None = None
    """A header. Calls that repeat its value count once, and get the first answer again."""
    calls: int = Field(default=1, ge=1)
    """How many counted calls a handler that needs it makes, each time it triggers."""
    slow: PositiveDuration | None = None
    """How long an answer takes when it is slow. Default: 1s, or a quarter of the correlator's window if less."""
    can_fail: bool = True
    """`false`: never down, failing or slow in a generated scenario."""

    @property
    def is_counted(self) -> bool:
        return any(route.counted for route in self.routes.values())
