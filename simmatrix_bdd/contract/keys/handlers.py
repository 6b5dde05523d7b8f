"""What an agent does: the keys of a handler."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, PlainValidator, WithJsonSchema

from ...bus.nats.protocol import subjects
from .. import limits
from .section import Section
from .values import NAME, Many, Name, Output, Pattern, PositiveDuration, Verbatim, or_schema, short_for

Trigger = Literal["each", "any", "all"]
_EXPRESSION = r"\{\{((?!\{\{|\}\})[\s\S])*\}\}"


def is_expression(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(_EXPRESSION, value))


def _expression(value: object, wanted: str, example: str) -> str:
    """A block scalar ends in a line break."""
    if not isinstance(value, str) or not is_expression(value.strip()):
        raise ValueError(f'{wanted}, or one expression in quotes, such as "{{{{ {example} }}}}"')
    return value.strip()


def _condition(value: object) -> bool | str:
    return value if isinstance(value, bool) else _expression(value, "true or false", "signal.total > 100")


def _count(value: object) -> int | str:
    if type(value) is int and 1 <= value <= limits.MESSAGES:
        return value
    return _expression(value, f"a number from 1 to {limits.MESSAGES:,}", "signal.items | length")


def _records(value: object) -> int | str:
    if isinstance(value, int) and 0 <= value <= limits.MESSAGES:
        return value
    return _expression(value, "true or false, a number", "signal.items | length")


def _label(value: object) -> str:
    is_plain = isinstance(value, str) and value and "{" not in value
    return str(value) if is_plain else _expression(value, "a name", "signal.kind")


def _need(text: str) -> str:
    if not (re.fullmatch(NAME, text) or subjects.is_valid(text)):
        raise ValueError("the name of an agent or a stub, or a subject that an agent serves")
    return text


def _lists(value: object) -> object:
    if not isinstance(value, list) or not all(isinstance(names, list) and names for names in value):
        raise ValueError("lists of names, such as [[a, b], [b, c]]")
    return tuple(value)


def _or_expression(*kinds: str) -> WithJsonSchema:
    return WithJsonSchema({"type": [*kinds, "string"]})


Condition = Annotated[bool | str, PlainValidator(_condition), _or_expression("boolean")]
Count = Annotated[int | str, PlainValidator(_count), _or_expression("integer")]
Records = Annotated[int | str, PlainValidator(_records), _or_expression("boolean", "integer")]
Label = Annotated[str, PlainValidator(_label), WithJsonSchema({"type": "string"})]
Linked = Many[Verbatim]


class Produced(Section):
    subject: Output
    """Where it is published. `*` stands for a token that varies, such as an id."""
    type: Name | None = None
    """What the message is called. Default: the handler's type."""
    times: Count = 1
    """How many are published: a number, or an expression over `signal`."""
    when: Condition = True
    """An expression over `signal`. For other signals it is not published."""
    fuses_as: Label | None = None
    """Its name in the correlator's `links`. Default: its type."""


ProducedEntry = Annotated[Produced, short_for("subject"), or_schema({"type": "string"})]


class HandlerKeys(Section):
    consumes: Many[Pattern] = ()
    """Subjects that it subscribes to; `signal` for one that it takes by HTTP or by command."""
    serves: Pattern | None = None
    """A subject on which it answers requests."""
    produces: Many[ProducedEntry] = ()
    """What it publishes, each time it triggers."""
    type: Name | None = None
    """What its output is called. Default: the agent's name."""
    stores: Records = False
    """How many records of its type it saves each time it triggers: `true` for one, a number, or an expression."""
    trigger: Trigger = "each"
    """On each input; once for an origin, at `any` input; or once, when `all` inputs have come."""
    when: Condition = True
    """An expression over `signal`. It ignores what follows from other signals."""
    after: Count | None = None
    """It triggers once for an origin, at that many inputs."""
    limit: Count | None = None
    """It triggers at most that often for an origin. A cycle may run through it."""
    window: PositiveDuration | None = None
    """Makes it the fleet's correlator."""
    links: Annotated[tuple[Linked, ...], BeforeValidator(_lists)] = ()
    """For the correlator: lists of names that fuse with each other. Default: all fuse."""
    needs: Many[Annotated[str, AfterValidator(_need)]] = ()
    """Agents and stubs that it calls. Of an agent that serves several subjects: the subject."""
    otherwise: Many[ProducedEntry] = ()
    """What it publishes, storing nothing, when something that it needs is out of reach."""
    retries: bool | None = None
    """`true`: it keeps an input until all that it needs is back. `false`: it gives up, as it does unless `durable`."""
    on_error: Many[Output] = ()
    """Subjects of dead letters. They are allowed after a fault, and are a failure without one."""

    @property
    def remembers(self) -> bool:
        """Whether what it does with an input depends on the earlier ones of that origin."""
        return self.trigger != "each" or self.after is not None or self.limit is not None
