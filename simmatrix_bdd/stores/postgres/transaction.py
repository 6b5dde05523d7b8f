"""Follows the transactions of one connection, and says in which ways a statement could really fail just now."""

from dataclasses import dataclass
from typing import NamedTuple

from ...scenario.asks import AskKind, Way
from . import wire
from .statements import Catalog, SentStatement, isolation_in

_CONCURRENT_UPDATE = wire.error("ERROR", "40001", "could not serialize access due to concurrent update")
_DEPENDENCIES = wire.error(
    "ERROR", "40001", "could not serialize access due to read/write dependencies among transactions"
)
_DEADLOCK = wire.error("ERROR", "40P01", "deadlock detected")


class Risk(NamedTuple):
    """A statement as something that can fail."""

    kind: AskKind
    action: str
    conflict: bytes
    """The server's error, if it could have one."""

    @property
    def ways(self) -> tuple[Way, ...]:
        conflict: tuple[Way, ...] = ("meets a conflict",) if self.conflict else ()
        lost: tuple[Way, ...] = ("loses its answer",) if self.kind == "commit" else ()
        return ("breaks off", *conflict, *lost)


@dataclass
class Transaction:
    catalog: Catalog
    first_isolation: str
    """That with which the connection began."""
    usual_isolation: str
    own_isolation: str = ""
    is_in_block: bool = False
    """Outside BEGIN, a transaction ends with its simple query or at the next Sync."""
    has_failed: bool = False
    holds_locks: bool = False
    first_write: str = ""

    @property
    def isolation(self) -> str:
        return self.own_isolation or self.usual_isolation

    @property
    def has_work_to_commit(self) -> bool:
        return bool(self.first_write) and not self.has_failed

    def risk_of(self, statement: SentStatement) -> Risk | None:
        """Outside BEGIN, the first write stands for the commit that follows it."""
        at_commit = _DEPENDENCIES if self.isolation == "serializable" else b""
        if statement.role == "commit" and self.is_in_block and self.has_work_to_commit:
            return Risk("commit", self.first_write, at_commit)
        if self.has_failed or not (action := statement.action(self.catalog)):
            return None
        if not self.is_in_block and statement.may_write(self.catalog):
            return None if self.first_write else Risk("commit", action, at_commit)
        return Risk("statement", action, self._conflict_at(statement))

    def _conflict_at(self, statement: SentStatement) -> bytes:
        """A plain INSERT that is the first to take a lock holds nothing that another could be waiting for."""
        if statement.locks_rows and self.isolation in ("repeatable read", "serializable"):
            return _CONCURRENT_UPDATE
        if self.isolation == "serializable" and statement.may_write(self.catalog):
            return _DEPENDENCIES
        may_wait = self.holds_locks or statement.locks_rows or not statement.words.startswith("insert")
        return _DEADLOCK if may_wait and statement.takes_locks(self.catalog) else b""

    def run(self, statement: SentStatement, tag: str = "") -> bool:
        """It has succeeded. Returns whether it has committed a write."""
        match statement.role:
            case "begin":
                self.is_in_block, self.own_isolation = True, isolation_in(statement.words) or self.own_isolation
            case "commit" | "rollback":
                isolation, has_committed = self.own_isolation, self.end() and statement.role == "commit"
                if statement.words.endswith(" and chain "):
                    self.is_in_block, self.own_isolation = True, isolation
                return has_committed
            case "rollback to":
                self.has_failed = False
            case "set":
                self._set(statement)
            case "read" | "write":
                self.holds_locks = self.holds_locks or statement.takes_locks(self.catalog)
                if not self.first_write and statement.has_written(tag, self.catalog):
                    self.first_write = statement.action(self.catalog)
        return False

    def _set(self, statement: SentStatement) -> None:
        words, level = statement.words, isolation_in(statement.sql)
        if words.startswith(("reset all", "discard all")):
            self.usual_isolation = self.first_isolation
        elif "default_transaction_isolation" in words and " local " not in words:
            self.usual_isolation = level or self.first_isolation
        elif " characteristics " in words:
            self.usual_isolation = level or self.usual_isolation
        elif " transaction" in words:
            self.own_isolation = level or self.own_isolation

    def end(self) -> bool:
        """Returns whether there was a write to commit."""
        had_work = self.has_work_to_commit
        self.is_in_block = self.has_failed = self.holds_locks = False
        self.own_isolation = self.first_write = ""
        return had_work
