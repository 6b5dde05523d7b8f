"""Where each value and comment stands in the text of a YAML file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import YAML, events

_ANCHOR, _COLON = re.compile(r"&\S+\s+"), re.compile(r" *:")


@dataclass
class Span:
    kind: Literal["scalar", "alias", "mapping", "list"]
    start: int
    end: int
    value: str = ""
    is_block: bool = False
    children: "list[Span]" = field(default_factory=list)
    """Of a mapping: keys and values in turn."""
    anchor: str | None = None
    """The one that it has, or that an alias stands for."""

    def entries(self) -> "dict[str, tuple[Span, Span]]":
        """Of a mapping: each key and value that stands in it, by name."""
        return {key.value: (key, value) for key, value in zip(self.children[::2], self.children[1::2], strict=True)}

    def walk(self) -> "Iterator[Span]":
        yield self
        for child in self.children:
            yield from child.walk()


class Layout:
    def __init__(self, text: str) -> None:
        self.text = text
        self._unquoted = list(text)
        stream = iter(YAML(typ="safe", pure=True).parse(text))
        self.root = self._span(next(event for event in stream if isinstance(event, events.NodeEvent)), stream)
        self._comments = list(re.finditer("#.*", "".join(self._unquoted)))
        self._syntax = re.sub("#.*", lambda found: " " * len(found[0]), "".join(self._unquoted))

    def _span(self, event: Any, stream: Iterator[Any]) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            return Span("alias", start, end, anchor=event.anchor)
        if event.anchor and (anchor := _ANCHOR.match(self.text, start)):
            start = anchor.end()
        if isinstance(event, events.ScalarEvent):
            written = self.text[start:end].rstrip()
            self._unquoted[start : start + len(written)] = re.sub(".", "x", written)
            return Span("scalar", start, start + len(written), event.value, anchor=event.anchor)
        children: list[Span] = []
        while not isinstance(inner := next(stream), events.CollectionEndEvent):
            child = self._span(inner, stream)
            if child.start == child.end and children and (colon := _COLON.match(self.text, children[-1].end)):
                child.start = child.end = colon.end()  # an empty value is marked where the next token is
            children.append(child)
        kind: Literal["mapping", "list"] = "mapping" if isinstance(event, events.MappingStartEvent) else "list"
        end = inner.end_mark.index if event.flow_style else children[-1].end
        return Span(kind, start, end, is_block=not event.flow_style, children=children, anchor=event.anchor)

    def comments(self, start: int, end: int) -> list[str]:
        return [found[0] for found in self._comments if start <= found.start() < end]

    def find(self, mark: str, start: int) -> int:
        """The next such mark of YAML's own, outside values and comments."""
        return self._syntax.find(mark, start)

    def find_before(self, mark: str, end: int) -> int:
        return self._syntax.rfind(mark, 0, end)

    def line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def line_end(self, index: int) -> int:
        return self.text.index("\n", index)

    def indent(self, index: int) -> str:
        """Spaces up to that column."""
        return " " * (index - self.line_start(index))
