"""`journeys`: signals and waits, in the order in which a product owner would tell them."""

from typing import Annotated, NamedTuple

from pydantic import Field, PlainValidator, WithJsonSchema

from .values import DURATION, seconds


class Wait(NamedTuple):
    duration: str


def _entry(value: object) -> str | Wait:
    if isinstance(value, str):
        return value
    if not isinstance(value, dict) or list(value) != ["wait"]:
        raise ValueError("the name of a signal, or a wait such as {wait: 24h}")
    if not seconds(value["wait"]):
        raise ValueError("a wait above zero")
    return Wait(value["wait"])


_WAIT = {
    "type": "object",
    "properties": {"wait": {"type": "string", "pattern": f"^{DURATION}$"}},
    "required": ["wait"],
    "additionalProperties": False,
}
_Entry = Annotated[str | Wait, PlainValidator(_entry), WithJsonSchema({"anyOf": [{"type": "string"}, _WAIT]})]
Journey = Annotated[list[_Entry], Field(min_length=1)]
