"""Edits the text of a YAML file until it holds other data. What need not change stays, byte for byte."""

import json
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ...contract.problems import Where, dotted
from .spans import Layout, Span

_PLAIN = re.compile(r"(?!(true|false|null|yes|no|on|off|y|n)$)[a-z_][\w.*>-]*", re.ASCII | re.IGNORECASE)


class Edit(NamedTuple):
    text: str
    change: str
    """In words. Empty if it only prepares the next."""


def edited(text: str, wanted: Any, read: Callable[[str], Any]) -> tuple[str, list[str]]:
    """Also returns the changes. The text is read anew after each, since an anchor carries it to other places."""
    changes = []
    while (data := read(text)) != wanted:
        layout = Layout(text)
        text, change = _Editor(layout).step((), layout.root, data, wanted)
        text = _without_lost_aliases(text, dict(_anchored(layout.root, data)))
        changes.append(change)
    return text, list(filter(None, changes))


def _anchored(span: Span, data: Any) -> Iterator[tuple[str, Any]]:
    if span.anchor and span.kind != "alias":
        yield span.anchor, data
    if span.kind == "mapping":
        for key, (_, value) in span.entries().items():
            yield from _anchored(value, data[key]) if key in data else ()
    for child, item in zip(span.children, data, strict=True) if span.kind == "list" else ():
        yield from _anchored(child, item)


def _without_lost_aliases(text: str, values: dict[str, Any]) -> str:
    """Where an anchor went with its value, each alias gets that value."""
    spans = list(Layout(text).root.walk())
    left = {span.anchor for span in spans if span.kind != "alias"}
    for span in reversed(spans):
        if span.anchor in values and span.anchor not in left:
            text = text[: span.start] + inline(values[span.anchor]) + text[span.end :]
    return text


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _as_item(value: Any, indent: str) -> str:
    """A handler gets a line for each key."""
    if not isinstance(value, dict) or "subject" in value:
        return f"- {inline(value)}"
    return "- " + f"\n{indent}  ".join(f"{key}: {inline(item)}" for key, item in value.items())


class _Editor:
    """Makes the first edit that is due."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._text = layout, layout.text

    def step(self, where: Where, span: Span, old: Any, new: Any) -> Edit:
        edit = None
        if isinstance(old, dict) and isinstance(new, dict) and span.kind == "alias":
            edit = Edit(self._splice(span.start, span.end, f"{{<<: {self._text[span.start : span.end]}}}"), "")
        elif isinstance(old, dict) and isinstance(new, dict):
            edit = self._in_mapping(where, span, old, new)
        elif isinstance(old, list) and isinstance(new, list) and span.kind == "list" and old and new:
            edit = self._in_list(where, span, old, new)
        return edit or Edit(self._replace(span, new), f"{dotted(where)}: {inline(new)}, was {inline(old)}")

    def _in_mapping(self, where: Where, span: Span, old: dict[str, Any], new: dict[str, Any]) -> Edit | None:
        """`None` where the mapping is empty, or would be."""
        own, gone = span.entries(), [key for key in old if key not in new]
        if not own:
            return None
        if any(key not in own for key in gone):  # a key that is merged in can go only once they are written out
            merge, alias = own["<<"]
            separator = f"\n{self._layout.indent(merge.start)}" if span.is_block else ", "
            entries = [f"{inline(key)}: {inline(value)}" for key, value in old.items() if key not in own]
            return Edit(self._splice(merge.start, alias.end, separator.join(entries)), "")
        first_handler = new["handlers"][0] if "handlers" in new.keys() - old.keys() else {}
        if span.is_block and (moved := [own[key] for key in gone if key in first_handler]):
            return Edit(self._nest(moved), f"{dotted(where)}: its handler is now the first under handlers")
        before = None
        for key, value in new.items():
            if key in own and old[key] != value:
                return self.step((*where, key), own[key][1], old[key], value)
            if key not in own and (key not in old or old[key] != value):
                text = f"{key}: {inline(value)}"
                if span.is_block and key == "handlers":
                    indent = self._layout.indent(span.children[0].start) + "  "
                    text = f"{key}:" + "".join(f"\n{indent}{_as_item(item, indent)}" for item in value)
                added = self._insert(span, span.children[0].start, before, text)
                return Edit(added, f"{dotted((*where, key))}: added {inline(value)}")
            before = own[key][1] if key in own else before
        key_span, value_span = own[gone[0]]
        change = f"{dotted((*where, gone[0]))}: removed {inline(old[gone[0]])}"
        return Edit(self._remove(span, key_span.start, value_span), change) if len(own) > 1 else None

    def _in_list(self, where: Where, span: Span, old: list[Any], new: list[Any]) -> Edit:
        ours, theirs = ([json.dumps(item, sort_keys=True) for item in each] for each in (old, new))
        items = span.children
        blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
        _, first, last, new_first, new_last = next(block for block in blocks if block[0] != "equal")

        def start_of(index: int) -> int:
            return self._layout.find_before("-", items[index].start) if span.is_block else items[index].start

        def likeness(index: int) -> float:
            return max((SequenceMatcher(None, ours[index], t).ratio() for t in theirs[new_first:new_last]), default=0)

        if last - first > new_last - new_first and len(old) > 1:
            index = min(range(first, last), key=likeness)
            return Edit(
                self._remove(span, start_of(index), items[index]), f"{dotted(where)}: removed {inline(old[index])}"
            )
        if last > first and new_last > new_first:
            return self.step((*where, first), items[first], old[first], new[new_first])
        if last > first:
            first, new_first = len(old), len(old)
        text = _as_item(new[new_first], self._layout.indent(start_of(0))) if span.is_block else inline(new[new_first])
        added = self._insert(span, start_of(0), items[first - 1] if first else None, text)
        return Edit(added, f"{dotted(where)}: added {inline(new[new_first])}")

    def _insert(self, parent: Span, first: int, before: Span | None, text: str) -> str:
        """After the value `before`, or else ahead of the entry that starts at `first`."""
        separator = f"\n{self._layout.indent(first)}" if parent.is_block else ", "
        if not before:
            return self._splice(first, first, text + separator)
        place = self._layout.line_end(before.end) if parent.is_block else before.end
        return self._splice(place, place, separator + text)

    def _remove(self, parent: Span, start: int, last: Span) -> str:
        """The entry from `start` to the end of the value `last`."""
        layout, later = self._layout, [child for child in parent.children if child.start > last.end]
        if parent.is_block and not self._text[layout.line_start(start) : start].strip():
            return self._splice(layout.line_start(start), layout.line_end(last.end) + 1, "")
        if parent.is_block:  # it shares its line with a dash
            return self._splice(start, later[0].start, "")
        if last.end <= (comma := layout.find(",", last.end)) < parent.end:
            return self._splice(start, comma + 1 + (self._text[comma + 1] == " "), "")
        comma = layout.find_before(",", start)
        if not layout.comments(comma, start):
            return self._splice(comma, last.end, "")
        return self._splice(start, last.end, "")

    def _replace(self, span: Span, new: Any) -> str:
        start = span.start
        is_below_its_key = not self._text[self._layout.line_start(start) : start].strip()
        if span.is_block and is_below_its_key:
            colon = self._layout.find_before(":", start)
            if self._layout.find_before("-", start) < colon:
                anchor = re.match(r" +&\S+", self._text[colon + 1 :])
                start = colon + 1 + (anchor.end() if anchor else 0)
        space = "" if self._text[start - 1] in " [{" else " "
        return self._splice(start, span.end, space + inline(new))

    def _nest(self, entries: list[tuple[Span, Span]]) -> str:
        """Moves their lines, with the comments above and beside them, into the first item of `handlers`."""
        layout, text, indent = self._layout, self._text, self._layout.indent(entries[0][0].start)
        lines: list[str] = []
        start = 0
        for key, value in sorted(entries, key=lambda entry: -entry[0].start):
            start, end = layout.line_start(key.start), layout.line_end(value.end) + 1
            while text[layout.line_start(start - 1) :].startswith(f"{indent}#"):
                start = layout.line_start(start - 1)
            lines[:0] = [f"    {line}" if line.strip() else line for line in text[start:end].splitlines(keepends=True)]
            text = text[:start] + text[end:]
        first = next(index for index, line in enumerate(lines) if not line.lstrip().startswith("#"))
        lines[: first + 1] = [*(line[2:] for line in lines[:first]), f"{indent}  - {lines[first].lstrip()}"]
        return f"{text[:start]}{indent}handlers:\n{''.join(lines)}{text[start:]}"

    def _splice(self, start: int, end: int, text: str) -> str:
        """The user's comments on what goes are kept, above its line."""
        line = self._layout.line_start(start)
        indent = self._text[line : len(self._text) - len(self._text[line:].lstrip(" "))]
        kept = [f"{indent}{each}\n" for each in self._layout.comments(start, end) if not each.startswith("# guess:")]
        return "".join([self._text[:line], *kept, self._text[line:start], text, self._text[end:]])
