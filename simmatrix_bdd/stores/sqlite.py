"""SQLite: a template file, copied for each case."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from ..contract import Contract
from ..contract.keys.stores import Store
from ..errors import CannotTell
from ..history.tables import MissingTable, Table
from .base import schema_sql, setting
from .commands import run_setups
from .locations import sqlite_at
from .sqlite_clock import set_clock

READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_WRITING = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_FIGURES = {"data_version", "page_size", "page_count", "schema_version", "user_version"}
_DESCRIPTIONS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
_only_reading: set[str] = set()
"""The queries that have passed the authorizer, which takes longer than most of them do."""


class SqliteTemplate:
    def __init__(self, contract: Contract, store: Store, later: Sequence[Contract] = ()) -> None:
        """The file is switched to WAL before any agent starts, because processes that do it themselves race."""
        self.name = setting(contract, store, store.file)
        self._timeout = contract.bus.timeout
        with tempfile.TemporaryDirectory(prefix="simmatrix-template-") as folder:
            file = Path(folder, self.name)
            if not file.resolve().is_relative_to(Path(folder).resolve()):
                raise CannotTell(f'{store.key("file")} is "{self.name}"; wanted a file name under the case\'s folder')
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                with closing(sqlite3.connect(file)) as connection:
                    connection.execute("PRAGMA synchronous = OFF")
                    connection.executescript(schema_sql(contract, store))
                run_setups([contract, *later], store.name, Path(folder), sqlite_at(file))
                with closing(sqlite3.connect(file)) as connection:
                    connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.Error as error:
                raise CannotTell(f"{store.key('schema')} {store.keys.schema_file} cannot be applied: {error}") from None
            self.content = file.read_bytes()

    def copy(self, case_dir: Path) -> "SqliteDatabase":
        file = case_dir / self.name
        if not file.parent.exists():
            file.parent.mkdir(parents=True)
        file.write_bytes(self.content)
        return SqliteDatabase(file, self._timeout)

    def close(self) -> None:
        pass


class SqliteDatabase:
    def __init__(self, file: Path, timeout: float) -> None:
        self.path = str(file)
        self.url = f"sqlite:///{file}"
        self.timeout = timeout
        self.clock: Callable[[], float] | None = None
        """What queries take for the time, if not the machine's."""
        self._file = file
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._goes_by_the_clock = False
        self._deadline = 0.0
        self._version: object = None
        self._known: dict[object, dict[str, Table | MissingTable]] = {}
        """What each set of queries has returned at that version of the data."""

    def _connect(self) -> sqlite3.Connection:
        inode = os.stat(self.path).st_ino  # noqa: PTH116
        if self._connection is None or inode != self._inode:  # an agent may have replaced the file
            self.close()
            self._inode = inode
            uri = f"{self._file.as_uri()}?mode=ro"
            self._connection = sqlite3.connect(uri, uri=True, timeout=self.timeout, isolation_level=None)
            if self.clock:
                set_clock(self._connection, partial(self._read_clock, self.clock))
            self._connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 100_000)
        self._deadline = time.monotonic() + max(self.timeout, 5)
        return self._connection

    def _read_clock(self, clock: Callable[[], float]) -> float:
        self._goes_by_the_clock = True
        return clock()

    def read(self, queries: Mapping[str, str]) -> dict[str, Table | MissingTable]:
        if not queries:
            return {}
        try:
            connection = self._connect()
            version, asked = connection.execute("PRAGMA data_version").fetchone(), tuple(queries.items())
            if version != self._version or self._goes_by_the_clock:
                self._version, self._known = version, {}
            if asked not in self._known:
                connection.execute("SAVEPOINT harness")
                try:
                    self._known[asked] = {name: self._query(connection, name, sql) for name, sql in queries.items()}
                finally:
                    connection.rollback()
        except (sqlite3.Error, OSError) as error:
            raise CannotTell(f"the database cannot be read: {error}") from None
        return self._known[asked]

    def _query(self, connection: sqlite3.Connection, name: str, sql: str) -> Table | MissingTable:
        connection.set_authorizer(None if sql in _only_reading else _authorize)
        try:
            cursor = connection.execute(sql)
            table = Table(tuple(column[0] for column in cursor.description or ()), cursor.fetchall())
        except sqlite3.Error as error:
            if str(error).startswith("no such table"):
                return MissingTable(f'the query "{name}" failed: {error}')
            refused = "authoriz" in str(error) or "readonly" in str(error)
            raise CannotTell(f'the query "{name}" failed: {"queries can only read" if refused else error}') from None
        finally:
            connection.set_authorizer(None)
        _only_reading.add(sql)
        return table

    def damage(self) -> list[str]:
        try:
            connection = self._connect()
            found = [text for (text,) in connection.execute("PRAGMA integrity_check") if text != "ok"]
            broken = connection.execute("PRAGMA foreign_key_check").fetchall()
        except (sqlite3.Error, OSError) as error:
            return [str(error)]
        return found + [f"row {row} of {table} points to a missing row of {parent}" for table, row, parent, _ in broken]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._version = None


def _authorize(action: int, name: str | None, argument: str | None, schema: str | None, _: object) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        pragma = str(name).lower()
        harmless = pragma in _DESCRIPTIONS or (pragma in _FIGURES and argument is None)
    else:
        # A virtual table prepares its writes when it is first read. The file is read-only, so none can run.
        harmless = action in READING or (action in _WRITING and schema == "main")
    return sqlite3.SQLITE_OK if harmless else sqlite3.SQLITE_DENY
