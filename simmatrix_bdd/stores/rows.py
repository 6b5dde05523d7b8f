"""Stores without SQL: their rows are fetched whole, and `queries` run over them in SQLite."""

import json
import re
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from ..contract.keys.stores import Store
from ..errors import CannotTell
from ..history.output.text import printable
from ..history.tables import REQUIRED_COLUMNS, MissingTable, Table
from .contents import quoted
from .locations import Location
from .sqlite import READING

Fetch = Callable[[], Table | MissingTable]
_TOKEN = re.compile(r"\S")
_NO_COLUMN = re.compile(r"no such column: (?:.*\.)?(.+)")


class RowsDatabase:
    def __init__(self, store: Store, location: Location, fetch: Fetch, timeout: float) -> None:
        self.path, self.url = location
        self._name, self._fetch, self._timeout = store.name, fetch, max(timeout, 5)
        self._last: tuple[object, dict[str, Table | MissingTable]] = (None, {})

    def read(self, queries: Mapping[str, str]) -> dict[str, Table | MissingTable]:
        """An empty text stands for the rows as they are."""
        if not queries:
            return {}
        table = self._fetch()
        if isinstance(table, MissingTable):
            return dict.fromkeys(queries, table)
        if (state := (table, tuple(queries.items()))) != self._last[0]:
            self._last = state, {name: self._query(table, name, sql) for name, sql in queries.items()}
        return self._last[1]

    def _query(self, table: Table, name: str, sql: str) -> Table:
        if not sql:
            return table if table.columns else Table(REQUIRED_COLUMNS.get(name, ()), [])
        while True:
            try:
                return self._select(table, sql)
            except (sqlite3.Error, OverflowError, UnicodeError) as error:
                lacking = _NO_COLUMN.fullmatch(str(error))
                if not lacking or table.rows or lacking[1] in table.columns:
                    cause = "queries can only read" if "authoriz" in str(error) else error
                    has = f"its one table, {self._name}, has {', '.join(table.columns) or 'no rows'}"
                    raise CannotTell(f'the query "{name}" failed: {cause} ({has})') from None
                table = Table((*table.columns, lacking[1]), [])  # only rows show which columns there are

    def _select(self, table: Table, sql: str) -> Table:
        name, columns = quoted(self._name), table.columns or ("",)
        deadline = time.monotonic() + self._timeout
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"CREATE TABLE {name} ({', '.join(map(quoted, columns))})")
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"
            connection.executemany(insert, table.rows)
            connection.set_authorizer(_only_read)
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            cursor = connection.execute(sql)
            return Table(tuple(column[0] for column in cursor.description or ()), cursor.fetchall())

    def damage(self) -> list[str]:
        """No integrity check is known for it."""
        return []

    def close(self) -> None:
        self._last = (None, {})


def _only_read(action: int, table: str | None, *_: str | None) -> int:
    is_virtual_table = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"  # json_each, when first used
    return sqlite3.SQLITE_OK if action in READING or is_virtual_table else sqlite3.SQLITE_DENY


def printed_rows(store: Store, printed: bytes) -> Table:
    """JSON objects, one after another or in lists. Sorted, so that a mere change of order is no activity."""
    objects: list[Any] = []
    try:
        text, decoder, end = printed.decode("utf-8-sig"), json.JSONDecoder(), 0
        while start := _TOKEN.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            objects += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise _not_rows(store, error.doc.split("\n")[error.lineno - 1]) from None
    except (ValueError, RecursionError) as error:
        raise CannotTell(f"{store.key('read')} printed what cannot be read: {error}") from None
    for found in objects:
        if not isinstance(found, dict):
            raise _not_rows(store, json.dumps(found))
    columns = tuple(sorted({key for found in objects for key in found}))
    return Table(columns, sorted((tuple(_cell(found.get(key)) for key in columns) for found in objects), key=repr))


def _not_rows(store: Store, text: str) -> CannotTell:
    shown = printable(text)[:200]
    return CannotTell(f"{store.key('read')} printed {shown!r}; wanted JSON objects, one for each row")


def _cell(value: Any) -> Any:
    """What SQLite has no type for stays JSON, in which `json_extract` can look."""
    if isinstance(value, dict | list) or (isinstance(value, int) and value.bit_length() > 63):
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    return value
