"""The `llm` section: what the scripted model replies."""

from pydantic import Field, JsonValue

from .section import Section
from .values import Duration, Many


class ToolCall(Section):
    name: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class Reply(Section):
    text: str | None = None
    tool_call: ToolCall | None = None
    error: int | None = Field(None, ge=400, le=599)
    delay: Duration = 0.0
    repeat: bool = False


class Llm(Section):
    routes: dict[str, Many[Reply]] = Field(default_factory=dict)
