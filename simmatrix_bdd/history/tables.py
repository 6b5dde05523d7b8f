"""The rows that queries return, and their join over several stores."""

import json
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ..errors import CannotTell

Fields = dict[str, Any]


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    lacking: str = ""
    """Of a query that stands in several stores: why one of them has no part in it."""

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class MissingTable(CannotTell):
    """A query names a table that is not there, or not yet: some agents create theirs when they first need it."""


Tables = Mapping[str, Table | MissingTable]


class Place(NamedTuple):
    store: str
    table: str
    """As SQL spells it."""

    @property
    def name(self) -> str:
        return self.table.strip('"')


Contents = Mapping[Place, Table]
"""Every table of every store."""


def by_name(contents: Contents) -> dict[str, Table]:
    """Each as "store.table", and by its own name unless two stores have that."""
    names = Counter(place.name.lower() for place in contents)
    qualified = {f"{place.store}.{place.name}": table for place, table in contents.items()}
    return qualified | {place.name: table for place, table in contents.items() if names[place.name.lower()] == 1}


REQUIRED_COLUMNS = {"entities": ("id",), "evidence": ("entity", "type"), "records": ("id", "type")}
_OPTIONAL_COLUMNS = {"entities": (), "evidence": ("sensor",), "records": ("root", "parent")}


def with_plain_names(tables: Tables) -> Tables:
    """SQL does not tell `Root` from `root`, so the columns that have a fixed meaning are put in lower case."""
    renamed = dict(tables)
    for query, required in REQUIRED_COLUMNS.items():
        if isinstance(table := tables.get(query), Table):
            known = (*required, *_OPTIONAL_COLUMNS[query])
            columns = tuple(name.lower() if name.lower() in known else name for name in table.columns)
            renamed[query] = Table(columns, table.rows)
    return renamed


def joined(query: str, parts: Tables) -> Table | MissingTable:
    """The rows of one query from several stores, which are the keys of `parts`. A column that some lack is null there.

    An optional column with a fixed meaning stays only if all have it: a null `parent` would be held against the fleet.
    """
    tables = {store: table for store, table in parts.items() if isinstance(table, Table)}
    if len(parts) == 1 or not tables:
        return next(iter(parts.values()))
    for store, table in tables.items():
        for column in REQUIRED_COLUMNS[query]:
            if column not in table.columns:
                has = ", ".join(table.columns)
                raise CannotTell(f'{store}: the query "{query}" needs a column "{column}"; it has {has}')
    partial = {name for name in _OPTIONAL_COLUMNS[query] if any(name not in t.columns for t in tables.values())}
    columns = tuple(dict.fromkeys(name for t in tables.values() for name in t.columns if name not in partial))
    rows = [tuple(map(row.get, columns)) for table in tables.values() for row in table.dicts()]
    return Table(columns, rows, next((str(part) for part in parts.values() if isinstance(part, MissingTable)), ""))


def plain(value: Any) -> str | int | float | bytes | None:
    """A value of any store as one of SQLite's. Lists and mappings become JSON."""
    if value is None or isinstance(value, str | float | bytes):
        return value
    if isinstance(value, int | Decimal):
        number = Decimal(value)
        return int(number) if number.is_finite() and abs(number) < 2**63 and not number % 1 else float(number)
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)


def size(tables: Tables, query: str) -> int:
    return len(table.rows) if isinstance(table := tables.get(query), Table) else 0
