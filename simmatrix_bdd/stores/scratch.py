"""A SQLite database in memory that holds some tables, on which one can only read."""

import re
import sqlite3
import time
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from itertools import islice

from ..history.tables import Table
from .exact.functions import ExactFunctions
from .exact.numbers import ExactNumbers, is_long
from .exact.rewrite import exact_sql
from .sqlite import READING
from .sqlite_clock import set_clock

_TEXT_OR_NAME = re.compile(r"""'[^']*'|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)\"""", re.DOTALL)
_MOST_BYTES = 100_000_000


class BadQuery(Exception):
    pass


class Scratch:
    def __init__(self, tables: Mapping[str, Table], now: float = 0.0) -> None:
        """`now` is the Unix time that SQL reads."""
        self._connection = sqlite3.connect(":memory:", cached_statements=0)
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_BYTES)
        self.has_read_the_clock = False
        set_clock(self._connection, partial(self._read_clock, now))
        self._names = {name.lower(): name for name in tables}
        self.read: set[str] = set()
        """The tables that the latest query reads."""
        self._numbers = ExactNumbers()
        ExactFunctions(self._numbers).install(self._connection)
        self._cells: dict[tuple[str, str], list[object]] = {}
        self._columns_read: set[tuple[str, str]] = set()
        for name in self._names.values():
            self._fill(name, tables[name])
        self._connection.set_authorizer(self._authorize)

    def _read_clock(self, now: float) -> float:
        self.has_read_the_clock = True
        return now

    def _fill(self, name: str, table: Table) -> None:
        columns: dict[str, str] = {}
        for number, column in enumerate(table.columns or ("",), 1):
            free = f"{column}:{number}" if column.lower() in columns else column
            columns[free.lower()] = _quoted(free)
            self._cells[name, free] = [row[number - 1] for row in table.rows if row]
        self._connection.execute(f"CREATE TABLE {_quoted(name)} ({', '.join(columns.values())})")
        insert = f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * len(columns))})"
        rows = [tuple(map(self._numbers.stored, row or (None,))) for row in table.rows]
        self._connection.executemany(insert, rows)
        self._connection.commit()

    def _authorize(self, action: int, table: str | None, column: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and str(table).lower() in self._names:
            self.read.add(self._names[str(table).lower()])
            self._columns_read.add((str(table), str(column)))
        declares_json_each = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
        return sqlite3.SQLITE_OK if action in READING or declares_json_each else sqlite3.SQLITE_DENY

    def broken_rows(self, sql: str, seconds: float, most_rows: int) -> Table:
        """The rows that the query returns in exact arithmetic, unless only the rounding of floats explains them."""
        as_written = partial(self.select, sql, seconds, most_rows)
        try:
            found = self._select_exactly(_with_strict_names(sql), seconds, most_rows)
        except BadQuery:
            if not self._may_be_floats():
                raise
            return as_written()
        if found.rows and self._may_be_floats() and not (in_floats := as_written()).rows:
            return in_floats
        return found

    def _select_exactly(self, sql: str, seconds: float, most_rows: int) -> Table:
        self.select(f"EXPLAIN {sql}", seconds, 1)  # so that a mistake is reported in the user's own words
        if not self._numbers.wide:
            found = self.select(exact_sql(sql, by_keys=False), seconds, most_rows)
            if not self._numbers.wide:
                return found
        return self.select(exact_sql(sql, by_keys=True), seconds, most_rows)

    def _may_be_floats(self) -> bool:
        """Whether the fleet may have computed in floats what the latest query read, and floats can tell it apart."""
        cells = [cell for column in self._columns_read for cell in self._cells.get(column, ())]
        decimals = [cell for cell in cells if isinstance(cell, Decimal)]
        if self._numbers.needs_exactness or any(map(is_long, decimals)):
            return False
        return not decimals or self._numbers.met_float or any(isinstance(cell, float) for cell in cells)

    def select(self, sql: str, seconds: float, most_rows: int) -> Table:
        """In SQLite's own arithmetic."""
        deadline, self.read, self._columns_read = time.monotonic() + seconds, set(), set()
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            cursor = self._connection.execute(_with_strict_names(sql))
            rows = list(islice(cursor, most_rows))
        except (sqlite3.Error, ValueError) as error:
            if str(error) == "interrupted":
                raise BadQuery(f"it ran for more than {seconds:g}s") from None
            raise BadQuery("a promise can only read" if "authoriz" in str(error) else str(error)) from None
        if not cursor.description:
            raise BadQuery("wanted a SELECT")
        return Table(tuple(column[0] for column in cursor.description), rows)

    def close(self) -> None:
        self._connection.close()


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _with_strict_names(sql: str) -> str:
    """SQLite takes a mistyped "name" for a text, and the comparison would never be true. A `name` has to exist."""
    return _TEXT_OR_NAME.sub(lambda found: found[0] if found[1] is None else _quoted(found[1].replace('""', '"')), sql)
