"""Many tables have a `status`, as `signals` has. In a promise that joins them, the bare name means the store's."""

from contextlib import closing
from functools import lru_cache

from ..history.tables import Table
from ..stores.scratch import BadQuery, Scratch

_GIVE_WAY = {"status", "answer", "at"}


def without_namesakes(tables: dict[str, Table], sql: str) -> dict[str, Table]:
    """`signals` loses those of its columns that would make the SQL ambiguous."""
    if "signals" not in tables:
        return tables
    hidden = _namesakes(tuple((name, table.columns) for name, table in tables.items()), sql)
    return tables | {"signals": _without(tables["signals"], hidden)}


@lru_cache(maxsize=256)
def _namesakes(columns: tuple[tuple[str, tuple[str, ...]], ...], sql: str) -> frozenset[str]:
    tables, hidden = {name: Table(own, []) for name, own in columns}, frozenset[str]()
    while error := _mistake(tables | {"signals": _without(tables["signals"], hidden)}, sql):
        column = error.lower().removeprefix("ambiguous column name: ")
        if column not in _GIVE_WAY - hidden:
            return frozenset()
        hidden |= {column}
    return hidden


def _mistake(tables: dict[str, Table], sql: str) -> str:
    with closing(Scratch(tables)) as scratch:
        try:
            scratch.select(f"EXPLAIN {sql}", 1, 1)
        except BadQuery as error:
            return str(error)
    return ""


def _without(table: Table, columns: frozenset[str]) -> Table:
    kept = [index for index, column in enumerate(table.columns) if column not in columns]
    return Table(tuple(table.columns[i] for i in kept), [tuple(row[i] for i in kept) for row in table.rows])
