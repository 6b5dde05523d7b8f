"""Tells the commits that wrote something from all else that ends a transaction.

The server knows this of a transaction that stays open, by giving it an id. A statement that commits by itself is
judged by its text. When in doubt it counts as a write, since a commit too few would be a crash that is never tried.
"""

import re

from .monitor import Monitor

_FLAGS = re.IGNORECASE | re.DOTALL
_START = r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+"
_READS = re.compile(_START + r"(SELECT|WITH|VALUES|TABLE)\b", _FLAGS)
_CHANGES_ROWS = re.compile(_START + r"(INSERT|UPDATE|DELETE|MERGE)\b", _FLAGS)
_CHANGES_NOTHING = re.compile(
    _START + r"(;|\Z|(BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|SET|RESET|SHOW|DISCARD|LISTEN|UNLISTEN"
    r"|LOCK|DECLARE|FETCH|MOVE|CLOSE)\b)",
    _FLAGS,
)
_ROW_LOCK = re.compile(r"\bFOR\s+(NO\s+KEY\s+UPDATE|UPDATE|KEY\s+SHARE|SHARE)\b", _FLAGS)
_WRITING_WORD = re.compile(r"\b(INSERT|UPDATE|DELETE|MERGE|INTO)\b", _FLAGS)
_SECOND_STATEMENT = re.compile(r";\s*\S")
_SHOWN_IN_FULL = 1000
"""Bytes. By default the server keeps 1,023 of a statement."""


class Writes:
    """Of one connection."""

    def __init__(self, monitor: Monitor, pid: int) -> None:
        self._monitor, self._pid = monitor, pid
        self._transaction = ""
        self._has_written = False
        self._latest_start = ""

    def has_committed(self, *, is_idle: bool, has_failed: bool, rows: int | None) -> bool:
        """To be asked after each statement. `rows` is how many it changed or found, if the driver says so."""
        now = self._monitor.activity(self._pid)
        is_new = now.started != self._latest_start or not now.started
        self._latest_start = now.started
        may_write = is_new and not has_failed and self._may_write(now.sql, rows)
        if now.transaction and now.transaction == self._transaction:
            self._has_written |= may_write
            return False
        has_committed = self._has_written and self._monitor.has_committed(self._transaction)
        self._transaction = now.transaction
        if now.transaction:
            self._has_written = may_write or not _ROW_LOCK.search(now.sql)
            return has_committed
        self._has_written = False
        return has_committed or (is_idle and may_write)

    def _may_write(self, sql: str, rows: int | None) -> bool:
        if len(sql.encode()) > _SHOWN_IN_FULL or _SECOND_STATEMENT.search(sql):
            return True
        if _CHANGES_ROWS.match(sql):
            return rows != 0
        if _READS.match(sql):
            return bool(_WRITING_WORD.search(_ROW_LOCK.sub("", sql))) or self._monitor.names_a_writing_function(sql)
        return not _CHANGES_NOTHING.match(sql)
