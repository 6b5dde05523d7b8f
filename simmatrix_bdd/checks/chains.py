"""Checks that every stored record traces back to its signal.

A record names its `parent` and its `root`. A chain is followed through stored records until it ends at a source's
record, at an id in the signal, or at an id in a message from upstream. The root is the signal's id or that of the
chain's first record or message, and all of a chain agree on it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from ..contract import Contract
from ..contract.payloads import leaves
from ..errors import CannotTell, FleetFailure
from ..history.entries import Message
from ..history.ids import as_id
from ..history.snapshot import Snapshot
from ..history.tables import Fields
from ..predict.flow import Handler, flow_of
from ..scenario.case import agent_of
from .counts import as_cell, unchecked_types


def records_trace_back(snapshot: Snapshot) -> None:
    if lacking := [column for column in ("root", "parent") if column not in snapshot.table("records").columns]:
        raise CannotTell(f'chains cannot be checked: the query "records" has no column {" or ".join(lacking)}')
    if not snapshot.rows("records") and not unchecked_types(snapshot):
        raise FleetFailure("No record was stored, so none traces back to its signal.")
    faults: list[str] = []
    state: Snapshot | None = snapshot
    while state:
        chains = _Chains(state)
        faults += [
            f"  {row['type']} {_shown(row['id'])}: {fault}"
            for row in state.latest("records")
            if (fault := chains.fault(row))
        ]
        state = state.previous if state.previous and state.previous.signals else None
    if faults:
        raise FleetFailure(
            f"{len(faults)} stored records do not trace back to their signal:",
            *faults[:8],
            symptom="records do not trace back",
        )


@lru_cache(maxsize=16)
def _ancestors(contract: Contract) -> dict[str, set[str]]:
    flow = flow_of(contract)
    found: dict[str, set[str]] = defaultdict(set)
    for handler in flow.handlers:
        for later in flow.downstream(handler):
            found[later.type].add(handler.type)
    return found


def _ids(messages: tuple[Message, ...]) -> set[str]:
    return {as_id(text) for message in messages for text in _texts(message)}


def _texts(message: Message) -> Iterator[str]:
    """The values of its JSON; and the words of other bytes, of its headers or path, and of a subject that varies."""
    body = message.json()
    yield from leaves(body)
    yield from _words(message.headers, message.payload if body is None else b"")
    if message.subject != message.channel:
        yield from message.subject.split(".")


def _words(*data: bytes) -> list[str]:
    return re.findall(r"[\w-]+", b" ".join(data).decode(errors="replace"))


class _Chains:
    """The chains among the records of one event. In a durable fleet they may lead into earlier events."""

    def __init__(self, snapshot: Snapshot) -> None:
        contract = snapshot.contract
        flow = flow_of(contract)
        earlier = {signal.id for signal in snapshot.previous.signals} if snapshot.previous else set()
        own = {signal.id for signal in snapshot.signals} - earlier
        # What a durable agent stores, or an event other than a signal releases, may belong to any earlier signal.
        is_own_event = bool(own) and not contract.durable
        signals = tuple(signal for signal in snapshot.signals if signal.id in own or not is_own_event)
        messages = tuple(message for message in snapshot.messages if message.signal in own or not is_own_event)
        constants = {leaf for name in (None, *contract.signals) for leaf in leaves(contract.signal_named(name).payload)}
        self._signal_ids = _ids(signals) - constants or _ids(signals)
        if snapshot.answer:  # a front door that stores nothing may make up the id, and hand it back
            self._signal_ids |= set(map(as_id, _words(snapshot.answer.body)))
        self._messages = messages
        self._handlers = flow.handlers
        self._requests = snapshot.requests
        self._sent: dict[str, set[str]] = {}
        self._sources = {handler.type for handler in flow.sources}
        self._ancestors = _ancestors(contract)
        self._by_id: dict[str, list[Fields]] = defaultdict(list)
        for row in snapshot.latest("records") if is_own_event else snapshot.rows("records"):
            self._by_id[as_id(row["id"])].append(row)

    def _sent_to(self, kind: str) -> set[str]:
        """The ids in what was sent on the way to this type."""
        if kind not in self._sent:
            upstream = [handler for handler in self._handlers if handler.type in self._ancestors[kind]]
            servers = [handler for handler in self._handlers if handler.type == kind and handler.serves]
            asked = [request for request in self._requests if any(each.takes(request.subject) for each in servers)]
            self._sent[kind] = _ids((*self._sent_by(upstream), *asked))
        return self._sent[kind]

    def _sent_by(self, handlers: list[Handler]) -> list[Message]:
        ways = {(handler.agent, subject) for handler in handlers for subject in handler.produces}
        return [message for message in self._messages if (agent_of(message.instance), message.channel) in ways]

    def _beside(self, kind: str, own: str | None) -> set[str]:
        """The ids in what the record's own handler published. A message that is the record repeats its mistakes."""
        handlers = [handler for handler in self._handlers if handler.type == kind and handler.stores]
        stores_several = any(handler.keys.stores != 1 for handler in handlers)
        each = [_ids((message,)) for message in self._sent_by(handlers)]
        return {found for ids in each if stores_several or own not in ids for found in ids if found != own}

    def fault(self, row: Fields) -> str | None:
        """What is wrong with this record's own link. Its parent answers for the next one."""
        own, root, parent = (None if row[key] in (None, "") else as_id(row[key]) for key in ("id", "root", "parent"))
        kind, stray_root = str(row["type"]), f"its root {_shown(row['root'])} is not its signal"
        is_source = kind in self._sources
        if parent is None and not is_source:
            return "it has no parent"
        if is_source and (parent in (None, own) or parent in self._signal_ids):
            return None if root in (None, own) or root in self._signal_ids else stray_root
        parents = [p for p in self._by_id.get(parent or "", ()) if str(p["type"]) in self._ancestors[kind]]
        if parents and (parent != own or any(each is not row for each in parents)):
            roots = {as_id(p["root"] or p["id"]): _shown(p["root"] or p["id"]) for p in parents}
            theirs = " or ".join(sorted(roots.values()))
            return None if root in roots else f"its root is {_shown(row['root'])}, but its parent's is {theirs}"
        sent = self._sent_to(kind)
        if parent in self._signal_ids or parent in sent or parent in self._beside(kind, own):
            known = root in self._signal_ids or root in sent or root in self._by_id
            return None if known or (is_source and root == parent) else stray_root
        return f"its parent {_shown(row['parent'])} is neither its signal nor a record or message that led to it"


def _shown(value: object) -> str:
    """As it stands in the database, so that it can be searched for."""
    return f"x'{value.hex()}'" if isinstance(value, bytes) else as_cell(value)
