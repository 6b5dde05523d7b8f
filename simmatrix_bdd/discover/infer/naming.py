"""Assigns rows to handlers, and names their records and messages."""

import re
from collections import Counter

from ...contract import Contract
from ...predict.flow import flow_of
from ..observe.tables import RECORDS
from ..skeleton import is_described
from .found import Found
from .records import RecordKind, is_scratch


def choose_records(contract: Contract, handlers: list[Found], uncountable: set[RecordKind]) -> list[Found]:
    """One kind for each handler. Whoever else writes that kind is held to it too, if need be by a further handler."""
    writers = Counter(record for handler in handlers for record in handler.stores)
    silent = [h for h in handlers if is_described(contract.agents[h.agent]) and not _says_it_stores(contract, h)]
    barred = uncountable.union(*(handler.stores for handler in silent))
    chosen = {record for record in writers if record.place == RECORDS}
    for handler in handlers:
        own = [record for record in handler.stores if record not in barred and not handler.window]
        if own and not chosen.intersection(handler.stores):
            chosen.add(min(own, key=lambda record: (record.is_update, is_scratch(record.place.name), writers[record])))
    held = []
    for handler in handlers:
        own_records = [{record: times} for record, times in handler.stores.items() if record in chosen]
        handler.stores = next(iter(own_records), {})
        held.append(handler)
        for further in own_records[1:] if not handler.serves else ():
            needs = tuple(need for need in handler.needs if need.name not in contract.stubs)  # a call counts once
            retries = handler.retries if needs else None
            held.append(
                Found(
                    handler.agent,
                    handler.rule,
                    False,
                    needs,
                    handler.reached,
                    handler.active,
                    stores=further,
                    retries=retries,
                )
            )
    return [h for h in held if not (h.is_idle and not h.serves and _is_covered(h, held))]


def _says_it_stores(contract: Contract, found: Found) -> bool:
    return any(h.stores and any(map(h.takes, found.rule.consumes)) for h in flow_of(contract).handlers_of[found.agent])


def _is_covered(idle: Found, handlers: list[Found]) -> bool:
    busy = {c for h in handlers if h.agent == idle.agent and not h.is_idle for c in h.rule.consumes}
    return busy.issuperset(idle.rule.consumes)


def give_types(contract: Contract, handlers: list[Found]) -> dict[RecordKind, str]:
    """Returns the type of each kind of record."""
    records: dict[RecordKind, str] = {}
    taken: set[str] = set()
    kinds = {record.kind for handler in handlers for record in handler.stores}
    for handler in sorted(handlers, key=lambda handler: not _declared(contract, handler)):
        record = next(iter(handler.stores), None)
        fixed = _declared(contract, handler) or (record and records.get(record))
        if record and record.kind and not fixed:  # rows of two tables must not stand in for each other
            fixed = record.kind if record.place == RECORDS else _unused(record.kind, set(records.values()))
        is_counted_apart = record and record.place != RECORDS
        handler.type = fixed or _unused(_label(handler, handlers), taken | kinds if is_counted_apart else taken)
        taken.add(handler.type)
        if record:
            records.setdefault(record, handler.type)
    for handler in handlers:
        branches = {tuple(sorted(times.items())) for times in handler.produces.values()}
        if (len(branches) > 1 or handler.otherwise) and not is_described(contract.agents[handler.agent]):
            channels = {*handler.produces, *handler.otherwise}
            handler.types = {channel: _words(channel) for channel in channels}
    return records


def _declared(contract: Contract, found: Found) -> str | None:
    described = flow_of(contract).handlers_of[found.agent]
    own = (h.type for h in described if any(map(h.takes, found.rule.consumes)))
    return next(own, contract.agents[found.agent].type)


def _label(handler: Found, handlers: list[Found]) -> str:
    if sum(other.agent == handler.agent for other in handlers) == 1:
        return handler.agent
    if len(handler.produces) == 1:
        return _words(next(iter(handler.produces)))
    for record in handler.stores:
        return _words(f"{record.place.name}.{record.value or record.column}" if record.is_update else record.place.name)
    return f"{handler.agent}.{_words(handler.rule.consumes[0]).rpartition('.')[2]}"


def _words(text: str) -> str:
    name = ".".join(re.findall(r"[\w-]+", text))
    return name if name not in ("", "none") else "unnamed"


def _unused(name: str, taken: set[str]) -> str:
    numbered = (f"{name}.{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)
