"""The kinds of value in a contract. Each refuses a bad one by saying what was wanted."""

import re
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, PlainValidator, WithJsonSchema

from ...bus.nats.protocol import subjects
from .. import limits

NAME = r"[\w.-]+"
DURATION = r"\d+(?:\.\d+)? ?(?:ms|s|m|h|d)"
_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}

T = TypeVar("T")


def seconds(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(DURATION, text):
        raise ValueError("a duration with a unit, such as 250ms, 3s, 2m, 1h or 7d")
    number = text.rstrip("mshd ")
    return float(number) * _UNITS[text.removeprefix(number).strip()]


def _positive(duration: float) -> float:
    if duration <= 0:
        raise ValueError("a duration above zero")
    return duration


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError("a name of letters, digits, '_', '.' and '-', which survives a Gherkin table")
    if text == "none":
        raise ValueError('another name: in steps "none" is the empty list')
    return text


def _pattern(text: str) -> str:
    if not subjects.is_valid(text):
        raise ValueError("a NATS subject: tokens joined by dots, without spaces, and '>' only at the end")
    return text


def _durable(value: object) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if not isinstance(value, list) or not all(isinstance(each, str) and subjects.is_valid(each) for each in value):
        raise ValueError("true or false, or a list of the subjects that it reads through JetStream")
    return tuple(value)


def _subject(text: str) -> str:
    if subjects.has_wildcard(_pattern(text)):
        raise ValueError("a subject without wildcards, because messages are published on it")
    return text


def _output(text: str) -> str:
    if ">" in _pattern(text).split("."):
        raise ValueError("a subject without '>', because messages are published on it; '*' stands for one token")
    if any(token.startswith("{") and token.endswith("}") for token in text.split(".")):
        raise ValueError("'*' for a token that varies, such as an id")
    return text


def _http_line(text: str) -> str:
    if not re.fullmatch(r"[A-Z]+ +/[^\r\n]*", text):
        raise ValueError("a method in capitals and a path, such as POST /orders")
    return text


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", text, re.ASCII):
        raise ValueError("the name of a header, such as X-Request-Id")
    return text


def _entry_point(text: str) -> str:
    if not all(part.isidentifier() for part in text.replace(":", ".", 1).split(".")) or text.endswith(".py"):
        raise ValueError("module:function, such as shop.billing:main, or a module, such as shop.billing")
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"a regular expression ({error})") from None
    return text


def _step_text(text: str) -> str:
    text = text.strip()
    if len(text.splitlines()) != 1:
        raise ValueError("the text of one step, on one line")
    return re.sub(r"^(Then|And) ", "", text)


class HostAndPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _address(text: object) -> HostAndPort:
    found = (
        re.fullmatch(r"(?:nats://)?([A-Za-z0-9][\w.-]*):(\d{1,5})/?", text, re.ASCII) if isinstance(text, str) else None
    )
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError("a host and a port, such as localhost:4222")
    return HostAndPort(found[1].lower(), int(found[2]))


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else (value,)


def _list_or_item(schema: Any, handler: Any) -> Any:
    listed = handler(schema)
    return {"anyOf": [listed, listed["items"]]}


def short_for(key: str) -> BeforeValidator:
    """Anything but a mapping is the value of that key."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def or_schema(*short: Any) -> GetPydanticSchema:
    return GetPydanticSchema(get_pydantic_json_schema=lambda schema, handler: {"anyOf": [handler(schema), *short]})


Many = Annotated[tuple[T, ...], BeforeValidator(_as_tuple), GetPydanticSchema(get_pydantic_json_schema=_list_or_item)]
Duration = Annotated[float, BeforeValidator(seconds), WithJsonSchema({"type": "string", "pattern": f"^{DURATION}$"})]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Name = Annotated[str, AfterValidator(_name)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Durable = Annotated[
    bool | tuple[str, ...],
    PlainValidator(_durable),
    WithJsonSchema({"type": ["boolean", "array"], "items": {"type": "string"}}),
]
Subject = Annotated[str, AfterValidator(_subject)]
Output = Annotated[str, AfterValidator(_output)]
HttpLine = Annotated[str, AfterValidator(_http_line)]
HttpStatus = Annotated[int, Field(ge=200, le=599)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
EntryPoint = Annotated[str, AfterValidator(_entry_point)]
Regex = Annotated[str, AfterValidator(_regex)]
StepText = Annotated[str, AfterValidator(_step_text)]
Address = Annotated[HostAndPort, PlainValidator(_address), WithJsonSchema({"type": "string"})]
Port = Annotated[int, Field(ge=1, le=65535)]
InstanceCount = Annotated[int, Field(ge=1, le=limits.INSTANCES)]
Verbatim = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""Text that may look like a number or a boolean. The reader keeps it as it was typed."""
