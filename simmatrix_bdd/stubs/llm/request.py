"""One request to the model, as it is recorded."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass
class ModelRequest:
    api: str
    """`openai` or `ollama`."""
    body: dict[str, Any]
    signals: int
    """How many signals had been sent when it came."""
    began: float
    """Seconds since the model was started, as is `ended`."""
    ended: float | None = None
    """When it was answered, or the client hung up. `None` while it is in flight."""
    route: str | None = None
    """The key of the route that took it."""

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def system_prompt(self) -> str:
        """OpenAI's newer models call the system role `developer`."""
        prompts = [m.get("content") for m in self.body["messages"] if m.get("role") in ("system", "developer")]
        parts = [part for prompt in prompts for part in (prompt if isinstance(prompt, list) else [prompt])]
        return "\n".join(str((part.get("text") if isinstance(part, dict) else part) or "") for part in parts)

    def matches(self, key: str) -> bool:
        return self.model == key or key in self.system_prompt

    def contains(self, text: str) -> bool:
        """In any text of the body, as the model would read it, or in the body as JSON."""
        return any(text in found for found in (*_texts(self.body), json.dumps(self.body, ensure_ascii=False)))


def read_body(raw: bytes, *, needs_messages: bool) -> dict[str, Any]:
    """Raises ValueError, with what is wrong, for what a provider would refuse outright."""
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the body is not JSON ({error})") from None
    if not isinstance(body, dict) or not isinstance(body.get("model"), str):
        raise ValueError('the body has no "model"')
    if (messages := body.get("messages")) is None and not needs_messages:
        return body
    if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
        raise ValueError('the body has no list of "messages"')
    return body


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
