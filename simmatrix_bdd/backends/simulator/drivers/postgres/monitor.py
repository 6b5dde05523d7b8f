"""A connection of the harness's own, on which it asks the server what the agents' connections are doing."""

from typing import NamedTuple, NoReturn

from psycopg import pq

from ...processes.turn_state import current_process, on_real_time
from ..store_clock import ClockUse

_ACTIVITY = """
    SELECT backend_xid, query_start, CASE state WHEN 'disabled' THEN 'not tracked' ELSE query END
    FROM pg_stat_get_activity($1::int)
"""
_BLOCKERS = """
    WITH RECURSIVE chain(pid) AS
        (SELECT unnest(pg_blocking_pids($1::int)) UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain)
    SELECT pid FROM chain JOIN pg_stat_activity USING (pid) WHERE state LIKE 'idle%'
"""
_OUTCOME = "SELECT txid_status((txid_snapshot_xmax(txid_current_snapshot()) >> 32 << 32) + $1::bigint)"
_DEFAULTS = "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef"
_CALLS_VOLATILE = """
    SELECT 1 FROM pg_proc
    WHERE provolatile = 'v' AND pronamespace <> 'pg_catalog'::regnamespace AND strpos(lower($1), lower(proname)) > 0
"""


class Activity(NamedTuple):
    """What the server says about one connection."""

    transaction: str = ""
    """The id of its open transaction, which gets one only when it writes or locks a row."""
    started: str = ""
    """When its latest statement began."""
    sql: str = ""
    """The beginning of that statement."""


class Monitor:
    def __init__(self, settings: str) -> None:
        with on_real_time():
            self._connection = pq.PGconn.connect(f"{settings} client_encoding=UTF8".encode())
        self.clock_use = ClockUse(", ".join(expression for (expression,) in self._ask(_DEFAULTS)))

    def activity(self, pid: int) -> Activity:
        rows = self._ask(_ACTIVITY, pid)
        return Activity(*rows[0]) if rows else Activity()

    def idle_blockers(self, pid: int) -> set[int]:
        """The connections that it waits for, directly or not, and that themselves wait for their client."""
        return {int(blocker) for (blocker,) in self._ask(_BLOCKERS, pid)}

    def has_committed(self, transaction: str) -> bool:
        return self._ask(_OUTCOME, transaction) == [["committed"]]

    def names_a_writing_function(self, sql: str) -> bool:
        """One of the fleet's own. The server lets only a volatile function write."""
        return bool(self._ask(_CALLS_VOLATILE, sql))

    def close(self) -> None:
        self._connection.finish()

    def _ask(self, sql: str, *arguments: object) -> list[list[str]]:
        if self._connection.status != pq.ConnStatus.OK:
            _give_up(self._connection.error_message)
        result = self._connection.exec_params(sql.encode(), [str(argument).encode() for argument in arguments])
        if result.status != pq.ExecStatus.TUPLES_OK:
            _give_up(result.error_message)
        columns = range(result.nfields)
        return [
            [(result.get_value(row, column) or b"").decode(errors="replace") for column in columns]
            for row in range(result.ntuples)
        ]


def _give_up(cause: bytes) -> NoReturn:
    process = current_process()
    assert process
    process.give_up(f"the statements of {process.name} cannot be followed: {cause.decode(errors='replace').strip()}")
