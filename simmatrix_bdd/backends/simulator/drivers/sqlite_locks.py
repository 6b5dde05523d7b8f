"""Has an agent find its SQLite store locked. The lock is real, so the error and the state that it leaves are too."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from ....scenario.asks import Ask
from ....stores.sql_action import action_of
from ..processes.virtual_process import VirtualProcess

Lock = Literal["read", "write"] | None


def rival_for(process: VirtualProcess, file: str, sql: str, kind: str | None, held: Lock) -> list[str]:
    """If this statement is to fail: those with which another connection makes it. `held` is the agent's own lock."""
    chain, folder = process.case.chain, process.case.folder
    if not chain.takes_asks or not (statements := _statements_that_block(file, kind, held)):
        return []
    for name, store in chain.history.flow.stores.items():
        if store.kind == "file" and folder / store.file == Path(file).resolve():
            is_commit = kind == "commit"
            action = "" if is_commit else action_of(sql)
            ask = Ask(process.name, "commit" if is_commit else "statement", name, action, ("finds the store locked",))
            return statements if chain.fails(ask) else []
    return []


def _statements_that_block(file: str, kind: str | None, held: Lock) -> list[str]:
    """With a write-ahead log, only the first write of a transaction can be kept waiting."""
    if kind == "write" and held != "write":
        return ["BEGIN IMMEDIATE"]
    if kind == "read" and not held and _has_a_rollback_journal(file):
        return ["BEGIN EXCLUSIVE"]
    if kind == "commit" and held == "write" and _has_a_rollback_journal(file):
        return ["BEGIN", "SELECT count(*) FROM sqlite_master"]
    return []


def _has_a_rollback_journal(file: str) -> bool:
    if not file or Path(f"{file}-wal").exists():
        return False
    with closing(sqlite3.Connection(file, timeout=0)) as own:
        try:
            return bool(own.execute("PRAGMA journal_mode").fetchone() != ("wal",))
        except sqlite3.OperationalError:  # it is locked already
            return False


@contextmanager
def locked(file: str, statements: list[str]) -> Iterator[None]:
    with closing(sqlite3.Connection(file, timeout=0, isolation_level=None)) as rival:
        for statement in statements:
            rival.execute(statement).fetchall()
        yield
