"""Follows one connection of an agent to PostgreSQL, whichever driver made it.

Virtual time stands still while the server works. But a statement that waits for a lock of another connection
waits on virtual time, so that the other's agent can go on.
"""

import re
import select
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus

from ...processes.steps import take_step
from ...processes.virtual_process import VirtualProcess
from .monitor import Monitor
from .writes import Writes

_SLOW = 0.02
"""Real seconds, after which the server is asked what a statement waits for."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.1
_LOCK_NOT_AVAILABLE, _CANCELLED, _IDLE_TOO_LONG = "55P03", "57014", "25P03"
_LISTEN = re.compile(r"\s*LISTEN\b", re.IGNORECASE)
_poll = select.poll

_CONVERSATIONS: "weakref.WeakKeyDictionary[Any, Conversation]" = weakref.WeakKeyDictionary()
"""By the driver's connection."""


class Conversation:
    def __init__(
        self, process: VirtualProcess, connection: Any, parameters: dict[str, str], hang_up: Callable[[Any], object]
    ) -> None:
        """Both drivers' connections have `info` and `closed`. `hang_up` ends one without running agent code."""
        info, monitors = connection.info, process.case.monitors
        key = info.host, info.port, info.dbname, info.user
        if key not in monitors:
            monitors[key] = Monitor(make_conninfo("", **parameters | {"password": info.password}))
        self._process = weakref.proxy(process)
        self._monitor: Monitor = monitors[key]
        self._pid: int = info.backend_pid
        self._writes = Writes(self._monitor, self._pid)
        self._connection = weakref.ref(connection)
        """One that the agent drops has to close, as it would in a process."""
        self._hang_up = hang_up
        _CONVERSATIONS[connection] = self
        process.connections[self] = Conversation.end

    def end(self) -> None:
        if connection := self._connection():
            del _CONVERSATIONS[connection]
            self._hang_up(connection)

    def before_statement(self) -> None:
        take_step(self._process, "query", "PostgreSQL")

    def note_text(self, sql: bytes | None, parameters: object = "") -> None:
        """Of a statement that a cursor has sent."""
        text = (sql or b"").decode(errors="replace")
        if _LISTEN.match(text):
            self._process.refuse("waits for a notification from PostgreSQL")
        self._monitor.clock_use.follow(self._process, "PostgreSQL", text, parameters)

    def after_statement(self, status: int, rows: int | None = None, *, has_failed: bool = False) -> None:
        """`status` is libpq's, of the transaction."""
        if status in (TransactionStatus.ACTIVE, TransactionStatus.UNKNOWN) or self._process.is_over:
            return
        if self._writes.has_committed(is_idle=status == TransactionStatus.IDLE, has_failed=has_failed, rows=rows):
            self._process.have_effect("commit")

    def after_error(self, status: int, diagnosis: Any) -> None:
        """The server's time limits run on real time, so they say nothing about the fleet."""
        state = diagnosis.sqlstate
        if state == _LOCK_NOT_AVAILABLE and diagnosis.source_function == "ProcessInterrupts":  # and not NOWAIT
            self._process.refuse("has waited for a lock in PostgreSQL for too long in real time")
        if state == _IDLE_TOO_LONG or (state == _CANCELLED and "timeout" in diagnosis.message_primary):
            self._process.refuse("has met a time limit of PostgreSQL, which runs on real time")
        self.after_statement(status, has_failed=True)

    def pauses_for_locks(self) -> Iterator[float]:
        """A deadlock has no idle connection at its root. The server finds it by itself, in real time."""
        pause = _FIRST_PAUSE
        while self._monitor.idle_blockers(self._pid) & _open_pids():
            yield pause
            pause = min(2 * pause, _LONGEST_PAUSE)


def conversation_of(process: VirtualProcess, connection: Any) -> Conversation:
    if process.is_over:
        process.exit(1)
    if _CONVERSATIONS.get(connection) not in process.connections:
        process.refuse("uses a connection to PostgreSQL that is not its own, such as one that a library keeps for all")
    return _CONVERSATIONS[connection]


def _open_pids() -> set[int]:
    return {conversation._pid for connection, conversation in _CONVERSATIONS.items() if not connection.closed}


def events_soon(descriptor: int, wanted: int) -> int:
    """Waits a moment of real time for these events of `select.poll`. An error counts as all of them."""
    poll = _poll()
    poll.register(descriptor, wanted)
    found = poll.poll(_SLOW * 1000)
    return (found[0][1] & wanted or wanted) if found else 0
