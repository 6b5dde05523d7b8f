"""Patches sqlite3, so that its locks and its clock are on virtual time and commits are seen. Importing registers that.

SQLite would wait for a lock in real time, while its holder cannot run. So it is told not to wait, and a statement
that finds the database busy is tried again, on virtual time, for as long as the connection's timeout says.
"""

import contextlib
import gc
import itertools
import os
import re
import sqlite3
from _thread import get_ident
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from ....stores.sql_action import action_of
from ....stores.sqlite_clock import set_clock
from ..processes.steps import take_step
from ..processes.turn_state import TurnState, current_process, substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import current_actor
from .factories import mixed_with
from .sqlite_locks import Lock, locked, rival_for

T = TypeVar("T")
_WORDS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+"
_KINDS = re.compile(
    _WORDS + r"(?:(?P<write>INSERT|UPDATE|DELETE|REPLACE|CREATE|DROP|ALTER|BEGIN\s+(?:IMM|EXC)"
    r"|WITH\b(?:'[^']*'|[^'])*?\)\s*(?:INSERT|UPDATE|DELETE|REPLACE)\s)"
    r"|(?P<commit>COMMIT|END)|(?P<rollback>ROLLBACK)|(?P<pragma>PRAGMA)|(?P<begin>BEGIN|SAVEPOINT)|(?P<read>))",
    re.IGNORECASE | re.DOTALL,
)
_PAUSES = (0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.025, 0.025, 0.025, 0.05, 0.05)
"""SQLite's own, after which it pauses for `_LONGEST_PAUSE`."""
_LONGEST_PAUSE = 0.1
_MOST_UNCLOSED = 50
_PARAMETERS = ("timeout", "detect_types", "isolation_level", "check_same_thread", "factory")


class _Use:
    """What one connection is in the midst of."""

    def __init__(self, file: str, patience: float, thread: int | None) -> None:
        self._file, self._patience, self._thread = file, patience, thread
        self._lock: Lock = None
        self._written: dict[str, None] = {}
        """The statements of its transaction that have changed something, such as `INSERT orders`."""
        self._changes = 0
        """How many rows it had changed when its latest transaction ended."""

    def run(self, connection: sqlite3.Connection, sql: object, statement: Callable[[], T]) -> T:
        process = current_process()
        if self._thread not in (None, get_ident()):
            raise sqlite3.ProgrammingError("SQLite objects created in a thread can only be used in that same thread.")
        if process is None or not isinstance(sql, str):
            return statement()
        if process.is_over:
            process.exit(1)
        kind = _KINDS.match(sql).lastgroup  # type: ignore[union-attr]
        if not connection.in_transaction:
            self._lock = None
            self.note_commit(connection)
            self._written = {}
        if kind in ("read", "write"):
            is_open = self._lock is None or (self._lock, kind) == ("read", "write")
            take_step(process, "query", self._file if is_open else "", writes=kind == "write", detail=sql)
        elif kind == "commit" and connection.total_changes != self._changes:
            take_step(process, "commit", self._file)
        rival, before = rival_for(process, self._file, sql, kind, self._lock), connection.total_changes
        try:
            result = self._in_vain(statement, rival) if rival else self._patiently(statement)
        except sqlite3.Error:
            if not connection.in_transaction:
                self._changes = connection.total_changes
            raise
        if self._file and kind == "write" and (connection.total_changes != before or "RETURNING" in sql.upper()):
            self._written[action_of(sql)] = None
            process.case.chain.history.mark(process.name, "write")
        self._follow(connection, kind, sql)
        return result

    def _in_vain(self, statement: Callable[[], T], rival: list[str]) -> T:
        """The lock is held only for its last try, so that no other connection fails too."""
        if (actor := current_actor()) and self._lock != "read":
            actor.sleep(self._patience)
        with contextlib.ExitStack() as lock:
            self._patiently(lambda: lock.enter_context(locked(self._file, rival)))
            return statement()

    def _patiently(self, statement: Callable[[], T]) -> T:
        """SQLite does not wait for a transaction that has read, since what it read may be out of date by then."""
        left, pauses = self._patience, itertools.chain(_PAUSES, itertools.repeat(_LONGEST_PAUSE))
        while True:
            try:
                return statement()
            except sqlite3.OperationalError as error:
                actor, code = current_actor(), getattr(error, "sqlite_errorcode", 0)
                if code != sqlite3.SQLITE_BUSY or self._lock == "read" or left <= 0 or not actor:
                    raise
            pause = min(next(pauses), left)
            actor.sleep(pause)
            left -= pause

    def _follow(self, connection: sqlite3.Connection, kind: str | None, sql: str) -> None:
        if kind == "pragma" and "busy_timeout" in sql.lower() and re.search("[=(]", sql):
            self._patience = sqlite3.Connection.execute(connection, "PRAGMA busy_timeout").fetchone()[0] / 1000
            sqlite3.Connection.execute(connection, "PRAGMA busy_timeout = 0")
        elif kind == "write" or (kind == "read" and not self._lock):
            self._lock = "write" if kind == "write" else "read"
        elif kind == "commit" or (kind == "rollback" and not re.search(r"\bTO\b", sql, re.IGNORECASE)):
            self._lock = None
            self._changes = connection.total_changes if kind == "rollback" else self._changes
        self.note_commit(connection, has_ended=kind == "commit")

    def note_commit(self, connection: sqlite3.Connection, *, has_ended: bool = False) -> None:
        if connection.total_changes != self._changes and (has_ended or not connection.in_transaction):
            self._changes = connection.total_changes
            if self._file and (process := current_process()):
                process.have_effect("commit", written=", ".join(self._written))


class Cursor(sqlite3.Cursor):
    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return _run(self.connection, sql, lambda: sqlite3.Cursor.execute(self, sql, parameters))

    def executemany(self, sql: str, rows: Any, /) -> Any:
        rows = list(rows)  # it may have to be tried again
        return _run(self.connection, sql, lambda: sqlite3.Cursor.executemany(self, sql, rows))

    def executescript(self, script: str, /) -> Any:
        return _run(self.connection, script, lambda: sqlite3.Cursor.executescript(self, script))

    def fetchone(self) -> Any:
        return self._fetched(super().fetchone())

    def fetchall(self) -> Any:
        return self._fetched(super().fetchall())

    def _fetched(self, rows: T) -> T:
        """Outside a transaction, a statement with RETURNING commits with its last row."""
        if use := getattr(self.connection, "_simmatrix_use", None):
            use.note_commit(self.connection)
        return rows


class WaitingConnection(sqlite3.Connection):
    _simmatrix_use: _Use | None = None

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(mixed_with(factory, Cursor))

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return sqlite3.Connection.cursor(self, Cursor).execute(sql, parameters)

    def executemany(self, sql: str, rows: Any, /) -> Any:
        return sqlite3.Connection.cursor(self, Cursor).executemany(sql, rows)

    def executescript(self, script: str, /) -> Any:
        return sqlite3.Connection.cursor(self, Cursor).executescript(script)

    def commit(self) -> None:
        _run(self, "COMMIT", super().commit)

    def rollback(self) -> None:
        _run(self, "ROLLBACK", super().rollback)

    def close(self) -> None:
        super().close()
        if process := current_process():
            process.connections.pop(self, None)

    def __del__(self) -> None:
        """Python would warn of it, perhaps in the caller's own tests."""
        with contextlib.suppress(sqlite3.Error):
            sqlite3.Connection.close(self)

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> Literal[False]:
        try:
            WaitingConnection.rollback(self) if kind else WaitingConnection.commit(self)
        except sqlite3.OperationalError:
            WaitingConnection.rollback(self)
            raise
        return False


def _run(connection: sqlite3.Connection, sql: object, statement: Callable[[], T]) -> T:
    use: _Use | None = getattr(connection, "_simmatrix_use", None)
    return use.run(connection, sql, statement) if use else statement()


@substitute(sqlite3, "connect", (sqlite3.dbapi2, "connect"))
def _connect(
    state: TurnState, process: VirtualProcess, original: Any, database: Any, *args: Any, **options: Any
) -> Any:
    if process.is_over:
        process.exit(1)
    options |= dict(zip(_PARAMETERS, args, strict=False))
    thread = get_ident() if options.get("check_same_thread", True) else None
    factory = mixed_with(options.get("factory", sqlite3.Connection), WaitingConnection)
    # With the check of threads, it could not be closed when the instance is killed.
    connection = original(database, **options | {"timeout": 0, "check_same_thread": False, "factory": factory})
    process.connections[connection] = sqlite3.Connection.close  # a subclass's is agent code, of which no more may run
    if not len(process.connections) % _MOST_UNCLOSED:
        _close_the_abandoned(process)
    _spare_the_disk(connection)
    set_clock(connection, state.clock.unix_time)
    if isinstance(connection, WaitingConnection):
        file = os.fsdecode(database).removeprefix("file:").partition("?")[0].replace(":memory:", "")
        connection._simmatrix_use = _Use(file, options.get("timeout", 5.0), thread)
    return connection


def _close_the_abandoned(process: VirtualProcess) -> None:
    """Many programs leave that to the garbage collector, which runs too seldom here."""
    for generation in range(3):
        if len(process.connections) > _MOST_UNCLOSED / 2:
            gc.collect(generation)


def _spare_the_disk(connection: Any) -> None:
    """Only saves time, so it must never fail. SQLite takes no such setting inside a transaction."""
    always_in_transaction = getattr(connection, "autocommit", None) is False
    if always_in_transaction:
        connection.autocommit = True
    with contextlib.suppress(sqlite3.Error):
        sqlite3.Connection.execute(connection, "PRAGMA synchronous = OFF")
    if always_in_transaction:
        connection.autocommit = False
