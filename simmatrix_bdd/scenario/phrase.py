"""A phrase is a `parse` pattern. A named field is an argument, and an unnamed one is a word that has two forms."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from string import Formatter
from typing import Any, Literal, get_args

import parse

from ..contract.keys.claims import CLAIMS
from ..contract.keys.stubs import STUB_MODES
from ..contract.keys.values import DURATION, NAME
from ..errors import CannotTell
from .asks import ASK_KINDS, WAYS
from .placement import HOST_EACH, ONE_HOST, Hosts
from .tally import TALLY

Copy = Literal[
    "at once",
    "at once and to another instance",
    "once all has settled",
    "once all has settled and to another instance",
    "after a restart",
]
"""When and where the second copy of an input comes."""
COPIES: tuple[Copy, ...] = get_args(Copy)

_NAMES = rf"{NAME}(?: *, *{NAME})*"


def _names(text: str) -> tuple[str, ...]:
    return () if text == "none" else tuple(name.strip() for name in text.split(","))


def _placement(text: str) -> Hosts:
    if text == ONE_HOST:
        return ONE_HOST
    if text == HOST_EACH:
        return HOST_EACH
    return [_names(host.strip()) for host in text.split("/")]


def _type(pattern: str, convert: Callable[[str], Any] = str) -> Any:
    return parse.with_pattern(pattern)(lambda text: convert(text))


_WORDS = {
    "Are": ("is", "are"),
    "Report": ("reports", "report"),
    "Entities": ("entity", "entities"),
    "TypesAre": ("type is", "types are"),
    "RecordsAre": ("record is", "records are"),
    "MessagesAre": ("message is", "messages are"),
    "Colon": (":", ""),
    **{
        f"{noun.title()}s": (noun, f"{noun}s")
        for noun in ("instance", "host", "piece", "sensor", "type", "request", "call")
    },
}
"""Both forms are read. The second is written, except after a count of one."""
_TYPES = {
    "Name": _type(NAME),
    "Names": _type(_NAMES, _names),
    "Count": _type("[0-9]{1,9}", int),
    "Quoted": _type('[^"]+'),
    "Text": _type(".*"),
    "Tally": _type(TALLY),
    "Mode": _type(f"(?:{'|'.join(STUB_MODES)})"),
    "Verdict": _type("(?:accepted|refused)"),
    "Claim": _type(f"(?:{'|'.join(CLAIMS)})"),
    "Copy": _type(f"(?:{'|'.join(COPIES)})"),
    "Side": _type("(?:before|after)"),
    "Effect": _type("(?:commit|publish|ack|call)"),
    "AskKind": _type(f"(?:{'|'.join(ASK_KINDS)})"),
    "Way": _type(f"(?:{'|'.join(WAYS)})"),
    "StepKind": _type("(?:query|publish|commit|call|file)"),
    "Duration": _type(DURATION),
    "Placement": _type(rf"(?:{ONE_HOST}|{HOST_EACH}|{_NAMES}(?: */ *{_NAMES})*)", _placement),
    **{name: _type(f"(?:{'|'.join(forms)})") for name, forms in _WORDS.items()},
}


@dataclass(frozen=True)
class Reading:
    arguments: dict[str, Any]
    spans: Mapping[str, tuple[int, int]]


class Phrase:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._parts = [(words, name, kind) for words, name, kind, _ in Formatter().parse(pattern)]
        self.fields = tuple(name for _, name, _ in self._parts if name)
        _, last, self._last_type = self._parts[-1]
        self.list_field = last if self._last_type in ("Names", "Tally") else None
        """A list that ends the phrase. It may stand in a doc string instead, after a colon."""

    @cached_property
    def _parsers(self) -> list[Any]:
        patterns = [self.pattern, self.pattern.rpartition(" ")[0] + ":"] if self.list_field else [self.pattern]
        return [parse.compile(pattern, _TYPES, case_sensitive=True) for pattern in patterns]

    def read(self, text: str) -> Reading | None:
        for parser in self._parsers:
            if found := parser.parse(text):
                return Reading(found.named, found.spans)
        return None

    def with_list(self, arguments: dict[str, Any], doc_string: str | None) -> dict[str, Any]:
        """The arguments, with the list that the step left to its doc string."""
        if not self.list_field or self.list_field in arguments:
            return arguments
        text, convert = " ".join((doc_string or "").split()), _TYPES[str(self._last_type)]
        if not re.fullmatch(convert.pattern, text):
            wanted = f"a comma list of {self.list_field} in a doc string below it"
            raise CannotTell(f'this step needs {wanted}, and has "{text}"')
        return arguments | {self.list_field: convert(text)}

    def write(self, fields: Mapping[str, object], ones: Collection[str] = ("1",)) -> str:
        """`ones` are the counts, such as the name of a column, after which a word is singular."""
        text, is_one = "", False
        for words, name, kind in self._parts:
            text += words
            if name:
                text += str(fields[name])
            elif kind:
                singular, plural = _WORDS[kind]
                text += singular if is_one and words == " " else plural
            is_one = bool(name) and kind == "Count" and str(fields[str(name)]) in ones
        return text

    def __str__(self) -> str:
        return self.write({name: f"{{{name}}}" for name in self.fields})


@dataclass(frozen=True)
class Sentence:
    """A phrase with its fields filled in."""

    phrase: Phrase
    fields: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, phrase: Phrase, **fields: object) -> "Sentence":
        return cls(phrase, tuple((name, str(value)) for name, value in fields.items()))

    def __str__(self) -> str:
        return self.phrase.write(dict(self.fields))
