"""From a YAML file to plain data that remembers its lines."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from . import limits
from .problems import ContractError, Problem, Where

TODO = "!todo"
"""Marks a value that `simmatrix init --from` could not know."""
_TAG = "tag:yaml.org,2002:"
_JSON_TAGS = {_TAG + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map", "merge")}
_HOLDS = {
    **dict.fromkeys(("env", "command", "setup", "probe", "fleet", "description", "reason", "text"), "text"),
    **dict.fromkeys(("down", "needs", "dropped_by", "type", "group", "service"), "text"),
    **dict.fromkeys(("agent", "headers", "files", "payload_file", "workdir", "idempotency_key"), "text"),
    **dict.fromkeys(("start", "read", "kv", "git", "order"), "text"),
    **dict.fromkeys(("payload", "arguments", "settings", "labels", "json"), "json"),
    **dict.fromkeys(("agents", "signals", "routes", "queries", "stubs", "streams", "databases"), "names"),
}


@dataclass(frozen=True)
class Document:
    data: Any
    root: nodes.Node
    problems: list[Problem]

    def line(self, where: Where) -> int:
        """The line of that key or item, or of the nearest one above it that is in the file."""
        node, line = self.root, self.root.start_mark.line
        for part in where:
            if isinstance(node, nodes.MappingNode):
                entries = [(key, value) for key, value in node.value if key.value == part]
                if entries:
                    line, node = entries[-1][0].start_mark.line, entries[-1][1]
            elif isinstance(node, nodes.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return int(line) + 1


def read_document(file: Path) -> Document:
    def refusal(message: str, line: int | None = None) -> ContractError:
        return ContractError(file, [Problem((), message, line)])

    try:
        with file.open("rb") as stream:
            raw = stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise refusal(f"cannot be read: {error.strerror}") from None
    if len(raw) > limits.FILE_BYTES:
        raise refusal(f"the file is larger than the limit of {limits.FILE_BYTES // 1024} KB")
    try:
        problems = _survey(raw)
        yaml = YAML(typ="safe", pure=True)
        yaml.allow_duplicate_keys = True  # _survey names them all; the library stops at the first, or misses it by `<<`
        root = yaml.compose(raw)
        if root is None:
            raise refusal("the file is empty; wanted a contract with version, fleet, signal and agents", 1)
        root = _expanded(root)
        if marked := list(_marked(root, (), raw.decode(errors="replace").split("\n"))):
            raise ContractError(file, [*problems, *marked])
        binary = [node for node in _signal_payloads(root) if node.tag == _TAG + "binary"]
        _keep_text(root, problems)
        for node in binary:
            node.tag = _TAG + "binary"
        return Document(yaml.constructor.construct_document(root), root, problems)
    except _Refused as error:
        raise refusal(*error.args) from None
    except ReaderError as error:
        raise refusal(
            f"not UTF-8 text ({error.reason}); save it as UTF-8", raw[: error.position].count(b"\n") + 1
        ) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if "\\t" in error.problem or b"\t" in b"".join(raw.splitlines()[mark.line : mark.line + 1])[: mark.column + 1]:
            raise refusal("a tab; YAML is indented and separated with spaces", mark.line + 1) from None
        for line in (mark.line, mark.line + 1):
            if "\u00a0".encode() in b"".join(raw.splitlines()[line - 1 : line]):
                raise refusal("not valid YAML, and this line has a no-break space; wanted plain ones", line) from None
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise refusal(f"not valid YAML: {error.problem}{context}", mark.line + 1) from None
    except (ValueError, LookupError, AssertionError) as error:  # how the library meets `!!int ""` or `%YAML 1.3`
        raise refusal(f"a value or a directive does not fit its YAML type: {error}") from None


class _Refused(Exception):
    pass


@dataclass
class _Open:
    """A mapping or list whose end has not been read yet."""

    start: Any
    values_before: int
    depth: int = 1
    children: int = 0
    last_key: str = ""
    keys: dict[str, int] = field(default_factory=dict)


def _survey(raw: bytes) -> list[Problem]:
    """Find duplicate keys, and stop at the first limit passed, before anything is built."""
    problems, values = [], 0
    stack: list[_Open] = []
    anchors: dict[str, tuple[int, int]] = {}
    for event in YAML(typ="safe", pure=True).parse(raw):
        line, depth = event.start_mark.line + 1, 0
        if isinstance(event, events.CollectionEndEvent):
            closed = stack.pop()
            anchors[closed.start.anchor] = values - closed.values_before, closed.depth
            depth = closed.depth
        elif isinstance(event, events.NodeEvent):
            if stack:
                problems += _note_child(stack, event, line)
            if isinstance(event, events.AliasEvent):
                if any(item.start.anchor == event.anchor for item in stack):
                    raise _Refused(f"the alias *{event.anchor} stands inside itself, so it expands without end", line)
                size, depth = anchors.get(event.anchor, (1, 0))
                values += size
            else:
                if isinstance(event, events.CollectionStartEvent):
                    stack.append(_Open(event, values))
                values += 1
        if stack:
            stack[-1].depth = max(stack[-1].depth, depth + 1)
        if len(stack) + depth > limits.NESTING:
            raise _Refused(f"nested deeper than the limit of {limits.NESTING} levels", line)
        if values > limits.VALUES:
            raise _Refused(f"more than the limit of {limits.VALUES:,} values, once each alias is expanded", line)
    return problems


def _note_child(stack: list[_Open], event: Any, line: int) -> list[Problem]:
    parent = stack[-1]
    parent.children += 1
    is_key = isinstance(parent.start, events.MappingStartEvent) and parent.children % 2
    if not is_key or not isinstance(event, events.ScalarEvent):
        return []
    parent.last_key = event.value
    if event.value in parent.keys:
        return [Problem((), f'duplicate key "{event.value}"; it is already on line {parent.keys[event.value]}', line)]
    parent.keys[event.value] = line
    if len(stack) == 2 and stack[0].last_key == "agents" and len(parent.keys) > limits.AGENTS:
        raise _Refused(f"more than the limit of {limits.AGENTS} agents", line)
    return []


def _expanded(node: nodes.Node) -> nodes.Node:
    """A copy in which no alias shares a node with its anchor, so that each place can read it in its own way."""
    twin = copy(node)
    if isinstance(node, nodes.SequenceNode):
        twin.value = [_expanded(item) for item in node.value]
    elif isinstance(node, nodes.MappingNode):
        twin.value = [(_expanded(key), _expanded(value)) for key, value in node.value]
    elif re.search("[\0\ud800-\udfff]", node.value):
        raise _Refused("an escape that stands for no printable character", node.start_mark.line + 1)
    return twin


def _marked(node: nodes.Node, where: Where, lines: list[str]) -> Iterator[Problem]:
    """The comment beside each says what is wanted."""
    if node.tag == TODO:
        line = node.start_mark.line
        hint = "".join(lines[line : line + 1]).partition(TODO)[2].partition("# ")[2].strip()
        yield Problem(where, f"replace {TODO} with {hint or 'a value'}", line + 1)
    elif isinstance(node, nodes.MappingNode):
        for key, value in node.value:
            yield from _marked(value, (*where, str(key.value)), lines)
    elif isinstance(node, nodes.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _marked(item, (*where, index), lines)


def _signal_payloads(root: nodes.Node) -> list[nodes.Node]:
    """Only these can be bytes. Inside JSON, `!!binary` stays the base64 text that was typed."""

    def below(parents: list[nodes.Node], name: str | None) -> list[nodes.Node]:
        found = []
        for key, value in (entry for each in parents if isinstance(each, nodes.MappingNode) for entry in each.value):
            if key.tag == _TAG + "merge":
                found += below(value.value if isinstance(value, nodes.SequenceNode) else [value], name)
            elif name in (None, key.value):
                found.append(value)
        return found

    return below([*below([root], "signal"), *below(below([root], "signals"), None)], "payload")


def _keep_text(node: nodes.Node, problems: list[Problem], holds: str = "keys") -> None:
    """Keys, dates, names, variables and arguments stay as typed: `007` is not 7, and `true` is not `True`.

    `holds` says what is below this node: the contract's `keys`, the user's `names`, `text` or `json`.
    """
    line = node.start_mark.line + 1
    if isinstance(node, nodes.ScalarNode):
        if not str(node.tag).startswith(_TAG):
            problems.append(Problem((), f"unknown YAML tag {node.tag}; wanted a plain value", line))
        if node.tag not in _JSON_TAGS or (holds == "text" and node.tag != _TAG + "null"):
            node.tag = _TAG + "str"
    elif node.tag not in _JSON_TAGS:
        raise _Refused(f"unknown YAML tag {node.tag}; wanted a plain mapping or list", line)
    elif isinstance(node, nodes.SequenceNode):
        for item in node.value:
            _keep_text(item, problems, holds)
    else:
        for key, value in node.value:
            if not isinstance(key, nodes.ScalarNode):
                raise _Refused('a key that is not text; a value that starts with {{ needs quotes: "{{ name }}"', line)
            below = holds
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
                below = {"keys": _HOLDS.get(key.value, "keys"), "names": "keys"}.get(holds, holds)
            _keep_text(value, problems, "json" if key.value.startswith("x-") and holds == "keys" else below)
