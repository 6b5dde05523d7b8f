"""What PostgreSQL needs in-process besides its relay. Importing this module registers the substitutes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from psycopg import waiting

from ....stores.postgres.relayed import RelayedPostgres
from ....stores.server_store import ServerStore
from ..processes.turn_state import SUBSTITUTES, substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.clock import EPOCH
from .store_clock import ClockUse

_YEAR_2000, _NEAR = 946_684_800, 30 * 86_400
_TEXT = re.compile(rb"[ -~]{1,64}")


def _in_python(wait: Any, state: object, process: object, original: object, *args: Any, **options: Any) -> Any:
    """psycopg does the same under gevent. In its waits in C, a signal's handler could not run."""
    return wait(*args, **options)


substitute(waiting, "wait")(partial(_in_python, waiting.wait_poll))
if hasattr(waiting, "wait_connect_gen"):
    substitute(waiting, "wait_connect")(partial(_in_python, waiting.wait_connect_gen))
if hasattr(waiting, "MAX_BUSY_TIME"):  # it is measured from a time that all cases would share
    SUBSTITUTES.append((waiting, "MAX_BUSY_TIME", float("inf")))

with suppress(ImportError):  # then no agent can use it either
    import psycopg2.extensions

    @substitute(psycopg2, "_connect")
    def _connect(state: object, process: VirtualProcess, original: Any, dsn: str, **options: Any) -> Any:
        factory = options.get("connection_factory") or psycopg2.extensions.connection
        if not isinstance(factory, type):
            process.refuse("gives psycopg2 a connection factory that is not a class")
        return original(dsn, **options | {"connection_factory": _closed_by_python(factory)})


def _closed_by_python(factory: type) -> type:
    """Left to C, a connection may be closed while an exception is on its way. libpq's stand-ins would lose that."""

    def finalize(connection: Any) -> None:
        try:
            getattr(factory, "__del__", id)(connection)
        finally:
            psycopg2.extensions.connection.close(connection)

    return type(factory.__name__, (factory,), {"__del__": finalize})


def watch_clocks(servers: Iterable[ServerStore], doubts: list[str]) -> None:
    clocks: dict[str, ClockUse] = {}

    def watch(store: str, sql: str, values: Iterable[bytes]) -> None:
        clocks[store].doubt_if_deciding(doubts, sql, list(map(_readable, values)))

    for server in servers:
        if isinstance(server, RelayedPostgres):
            clocks |= {store: ClockUse(database.catalog.defaults) for store, database in server.stores.values()}
            server.watch = watch


def _readable(value: bytes) -> object:
    """Enough to tell a time of the agents. In binary, a timestamp counts the microseconds since 2000."""
    if _TEXT.fullmatch(value):
        return value.decode()
    number = int.from_bytes(value) if len(value) in (4, 8) else 0
    return EPOCH if abs(number / 1e6 + _YEAR_2000 - EPOCH) < _NEAR else number
