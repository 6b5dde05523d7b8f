"""Reads every table of every store, and finds how its rows changed between two looks."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...contract import Contract
from ...history.tables import REQUIRED_COLUMNS, Fields, Place, Table
from ...stores import Stores
from ...stores.contents import quoted, read_contents

RECORDS, ENTITIES = Place("", "records"), Place("", "entities")
"""What the skeleton's own queries of these names return."""

Rows = dict[Place, list[Fields]]


class Change(NamedTuple):
    """An insert has no `old`, and a delete no `new`."""

    place: Place
    old: Fields | None
    new: Fields | None


class JsonKey(str):
    """The name of a column that is not one: a key of the JSON in a bucket's `value`."""


def literal(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def column_sql(name: str) -> str:
    return f"json_extract(value, {literal(name)})" if isinstance(name, JsonKey) else quoted(name)


def id_column(row: Fields) -> str:
    return "id" if "id" in row else next(iter(row))


def parsed(value: Any) -> Any:
    """A cell as JSON, or `None`."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def read_rows(contract: Contract, stores: Stores) -> Rows:
    rows: Rows = {}
    given = [place for place in (RECORDS, ENTITIES) if contract.stores_with(place.table)]
    tables = stores.read() if given else {}
    for place in given:
        if isinstance(found := tables[place.table], Table):
            rows[place] = [{key: row.get(key) for key in REQUIRED_COLUMNS[place.table]} for row in found.dicts()]
    for place, table in read_contents(contract, stores).items():
        has_values = contract.stores[place.store].kind in ("kv", "redis")
        rows[place] = [_opened(row) if has_values else row for row in table.dicts()]
    return rows


def _opened(row: Fields) -> Fields:
    if not isinstance(inner := parsed(row["value"]), dict):
        return row
    return row | {JsonKey(f"$.{key}"): value for key, value in inner.items() if key.isidentifier()}


def changes(before: Rows, after: Rows) -> Iterator[Change]:
    """A row that went and one that came are an update if they have the same id, or else the most in common."""
    for place in {**before, **after}:
        if (earlier := before.get(place, [])) == (later := after.get(place, [])):
            continue
        gone, come = _without(earlier, later), _without(later, earlier)
        for old in gone:
            likeness = [_likeness(old, new) for new in come] if place.store else []
            yield Change(place, old, come.pop(likeness.index(max(likeness))) if any(likeness) else None)
        yield from (Change(place, None, new) for new in come)


def inserted(before: Rows, after: Rows) -> Rows:
    return inserts_among(changes(before, after))


def inserts_among(found: Iterable[Change]) -> Rows:
    rows: Rows = {}
    for place, old, new in found:
        if new and not old:
            rows.setdefault(place, []).append(new)
    return rows


def _without(rows: list[Fields], others: list[Fields]) -> list[Fields]:
    left, kept = Counter(map(repr, others)), []
    for row in rows:
        left[repr(row)] -= 1
        if left[repr(row)] < 0:
            kept.append(row)
    return kept


def _likeness(old: Fields, new: Fields) -> int:
    same = [column for column, value in old.items() if column in new and new[column] == value]
    return len(same) + len(old) if id_column(old) in same else len(same)
