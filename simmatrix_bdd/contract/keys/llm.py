"""The `llm` section: what the scripted model replies."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from .section import Section
from .values import Duration, Many


class ToolCall(Section):
    name: str
    """The function that the model asks the agent to call."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Its arguments, by name."""


class Reply(Section):
    text: str | None = None
    """What the model says."""
    tool_call: Many[ToolCall] = ()
    """The tool, or tools, that it calls. May stand beside `text`."""
    error: int | None = Field(default=None, ge=400, le=599)
    """An HTTP status, in place of an answer."""
    timeout: bool = False
    """No answer: the connection stays open until the client gives up."""
    nonsense: bool = False
    """Status 200, and a body that is not JSON."""
    delay: Duration = 0.0
    """How long the model takes."""
    repeat: bool = False
    """On a route's last reply: it answers every further request too."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.text is not None or self.tool_call, self.error, self.timeout, self.nonsense))) != 1:
            raise ValueError("text, tool_call or both; or else one of error, timeout and nonsense")
        return self


def _only_last_repeats(replies: tuple[Reply, ...]) -> tuple[Reply, ...]:
    if any(reply.repeat for reply in replies[:-1]):
        raise ValueError("repeat on the last reply only, because none after it would be used")
    return replies


def _key(text: str) -> str:
    if not text.strip() or '"' in text:
        raise ValueError("a model's name or words of a system prompt, without double quotes")
    return text


Route = Annotated[Many[Reply], AfterValidator(_only_last_repeats)]


class Llm(Section):
    routes: dict[Annotated[str, AfterValidator(_key)], Route] = Field(default_factory=dict)
    """Replies, in order, by a model's name or by words of a system prompt. The first key that matches wins."""
