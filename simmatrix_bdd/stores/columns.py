"""Finds which optional columns a query has, without starting anything."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache

from ..contract import Contract
from ..contract.keys.stores import Store
from ..errors import CannotTell
from ..history.tables import Contents, Place, Table
from .base import schema_sql

_MOST_INSTRUCTIONS = 1_000_000
_UNFIT = sqlite3.Error, ValueError, CannotTell
_COLUMNS = """
    SELECT own.name, json_group_array(c.name) FROM sqlite_master AS own, pragma_table_xinfo(own.name) AS c
    WHERE own.type = 'table' GROUP BY own.name
"""


def has_column(contract: Contract, query: str, column: str) -> bool:
    """In every store with that query, in any letter case. Raises CannotTell when only a running store could say."""
    stores = contract.stores_with(query)
    return bool(stores) and all(store_has_column(contract, store, query, column) for store in stores)


def store_has_column(contract: Contract, store: Store, query: str, column: str) -> bool:
    if query not in store.keys.queries:
        raise CannotTell(f'{store.key()}: the columns of "{query}" cannot be told before it runs; list them in a query')
    return all(_selects(contract, store, query, sql, column.lower()) for sql in store.keys.queries[query])


def _selects(contract: Contract, store: Store, query: str, sql: str, column: str) -> bool:
    database = store.keys
    prepared = _prepared_columns(contract, store, sql) if store.speaks_sql else ()
    if prepared and not database.server and not database.setup:
        return column in prepared

    from .select_list import UNKNOWN, UnreadableQuery, selected_names  # sqlglot is slow to import

    doubt = f'whether it has the column "{column}" to check cannot be told before it runs'
    try:
        names = selected_names(sql, "postgres" if database.server else "sqlite")
    except UnreadableQuery as error:
        raise CannotTell(f'the query "{query}" cannot be read ({error}), so {doubt}') from None
    if column in names:
        return True
    if UNKNOWN not in names:
        return False
    if prepared:  # what * selects is known as far as the schema file shows it
        return column in prepared
    raise CannotTell(f'the query "{query}" selects *, so {doubt}; list its columns by name')


@lru_cache(maxsize=64)
def _prepared_columns(contract: Contract, store: Store, sql: str) -> tuple[str, ...]:
    """What SQLite calls the columns, given the schema file. Empty if it cannot run the query on that."""
    try:
        with _on_the_schema(contract, store) as connection:
            description = connection.execute(sql).description or ()
    except _UNFIT:
        return ()
    # SQLite takes "root" for a text, and keeps the quotes, as long as no agent has added that column.
    return tuple(name.strip('"').lower() for name, *_ in description)


def schema_tables(contract: Contract) -> Contents | None:
    """The stores' own tables, empty. `None` when only a running store could say which there are."""
    found = {}
    for store in (store for store in contract.stores.values() if store.speaks_sql):
        if store.kind != "file" or store.keys.setup or not store.keys.schema_file:
            return None
        try:
            with _on_the_schema(contract, store) as connection:
                for name, columns in connection.execute(_COLUMNS):
                    found[Place(store.name, name)] = Table(tuple(json.loads(columns)), [])
        except _UNFIT:
            return None
    return found


@contextmanager
def _on_the_schema(contract: Contract, store: Store) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.set_authorizer(_touch_no_file)
        connection.executescript(schema_sql(contract, store))
        connection.set_progress_handler(lambda: True, _MOST_INSTRUCTIONS)
        yield connection


def _touch_no_file(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def known_columns(contract: Contract, query: str) -> tuple[str, ...] | None:
    """All that a query may have, in any store. `None` when only a running store could say."""
    columns: list[str] = []
    for store in contract.stores_with(query):
        if query not in store.keys.queries and store.keys.read:
            return None
        whole = "SELECT key, type, value" if store.keys.redis else "SELECT key, value"
        for sql in store.keys.queries.get(query, (whole,)):
            if not (names := _names_of(contract, store, sql)):
                return None
            columns += names
    return tuple(dict.fromkeys(columns))


def _names_of(contract: Contract, store: Store, sql: str) -> tuple[str, ...]:
    if store.kind == "file" and not store.keys.setup and (prepared := _prepared_columns(contract, store, sql)):
        return prepared

    from .select_list import UnreadableQuery, selected_names  # sqlglot is slow to import

    try:
        names = selected_names(sql, "postgres" if store.keys.server else "sqlite")
    except UnreadableQuery:
        return ()
    return tuple(map(str, names)) if all(names) else ()
