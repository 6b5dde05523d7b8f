"""An instance's database connections. They end with it, as a process's do, and take their locks along."""

import contextlib
import sqlite3
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .instance import Instance

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE", "CREATE", "DROP", "ALTER", "BEGIN IMM", "BEGIN EXC")


class Connections:
    def __init__(self, instance: "Instance", writers: dict[sqlite3.Connection, tuple[str, str]]) -> None:
        """`writers` is shared by a case: the instance and file of each connection that may hold a write lock."""
        self._instance, self._writers = instance, writers
        self._open: list[Any] = []

    def adopt(self, connection: Any) -> None:
        self._open.append(connection)

    def adopt_sqlite(self, connection: sqlite3.Connection, file: str) -> None:
        self.adopt(connection)
        connection.execute("PRAGMA synchronous = OFF")
        if file not in ("", ":memory:"):
            connection.set_trace_callback(lambda sql: self._before(connection, file, sql))

    def _before(self, connection: sqlite3.Connection, file: str, sql: str) -> None:
        """A process would wait for another's transaction to end. Here the other cannot run meanwhile."""
        if not sql.lstrip()[:9].upper().startswith(_WRITES):
            return
        for other, (name, theirs) in list(self._writers.items()):
            if not _in_transaction(other):
                del self._writers[other]
            elif theirs == file and name != self._instance.name:
                other.rollback()
                self._instance.refuse(f"has to wait for a transaction that {name} keeps open across an await")
        self._writers[connection] = self._instance.name, file

    def close(self) -> None:
        while self._open:
            connection = self._open.pop()
            self._writers.pop(connection, None)
            with contextlib.suppress(sqlite3.Error):
                connection.close()


def _in_transaction(connection: sqlite3.Connection) -> bool:
    try:
        return connection.in_transaction
    except sqlite3.ProgrammingError:  # closed
        return False
