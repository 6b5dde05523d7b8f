"""Has an agent find its SQLite store locked. The lock is real, so the error and the state that it leaves are too."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal

Lock = Literal["read", "write"] | None
_READ = "SELECT count(*) FROM sqlite_master"


def rival_statements(connection: sqlite3.Connection, kind: str | None, held: Lock) -> list[str]:
    """What another connection would have to do to make this statement fail. Empty if nothing can."""

    def setting(name: str) -> str:
        return str(sqlite3.Connection.execute(connection, f"SELECT * FROM pragma_{name}").fetchone()[0])

    if kind == "write" and held != "write":
        return ["BEGIN IMMEDIATE"]
    if kind == "read" and not held and setting("journal_mode") != "wal":
        return ["BEGIN EXCLUSIVE"]
    if kind == "commit" and held == "write" and setting("journal_mode") != "wal":
        return ["BEGIN", _READ]
    return []


@contextmanager
def locked(file: str, statements: list[str]) -> Iterator[None]:
    with closing(sqlite3.Connection(file, timeout=0, isolation_level=None)) as rival:
        for statement in statements:
            rival.execute(statement).fetchall()
        yield
