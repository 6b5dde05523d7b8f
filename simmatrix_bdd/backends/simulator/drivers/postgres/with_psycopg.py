"""psycopg 3, blocking and async. All that it asks of a server goes through a connection's `wait`."""

import asyncio
import inspect
import select
import sys
from collections.abc import Generator
from typing import Any

import psycopg
from psycopg import pq, waiting

from ...processes.turn_state import SUBSTITUTES, TurnState, current_process, on_real_time, substitute
from ...processes.virtual_process import VirtualProcess
from ...scheduler.actors import current_actor
from .addresses import check_address
from .conversation import Conversation, conversation_of, events_soon

_INSIDERS = ("psycopg", __name__)
_RAW_STATEMENTS = {"exec_", "exec_params", "exec_prepared", "send_query", "send_query_params", "send_query_prepared"}


def _adopt(
    state: TurnState, process: VirtualProcess, original: Any, connection: Any, *args: Any, **options: Any
) -> None:
    original(connection, *args, **options)
    Conversation(process, connection, connection.info.get_parameters(), lambda own: own.pgconn.finish())


substitute(psycopg.Connection, "__init__")(_adopt)
substitute(psycopg.AsyncConnection, "__init__")(_adopt)


@substitute(psycopg.connection, "conninfo_attempts")
def _attempts(state: TurnState, process: VirtualProcess, original: Any, parameters: Any) -> Any:
    """psycopg resolves the hosts itself, by rules that know nothing of services. So its result is checked too."""
    check_address(process, parameters)
    attempts = original(parameters)
    for attempt in attempts:
        check_address(process, attempt)
    return attempts


@substitute(psycopg.connection_async, "conninfo_attempts_async")
async def _attempts_async(state: TurnState, process: VirtualProcess, original: Any, parameters: Any) -> Any:
    return psycopg.connection.conninfo_attempts(parameters)  # type: ignore[attr-defined]


def _read_pgconn(connection: Any) -> Any:
    """What is sent through libpq's own connection goes past `wait`."""
    caller, process = sys._getframe(1), current_process()
    is_outsider = not caller.f_globals.get("__name__", "").startswith(_INSIDERS)
    if process and is_outsider and not _RAW_STATEMENTS.isdisjoint(caller.f_code.co_names):
        process.refuse("sends statements through a connection's pgconn, where they cannot be seen")
    return vars(connection).get("pgconn")


def _write_pgconn(connection: Any, pgconn: Any) -> None:
    vars(connection)["pgconn"] = pgconn


psycopg.BaseConnection.pgconn = None  # type: ignore[assignment]  # only what exists can be substituted
SUBSTITUTES.append((psycopg.BaseConnection, "pgconn", property(_read_pgconn, _write_pgconn)))


def _connect(state: TurnState, process: VirtualProcess, original: Any, *args: Any, **options: Any) -> Any:
    with on_real_time():
        return original(*args, **options)


async def _connect_async(state: TurnState, process: VirtualProcess, original: Any, *args: Any, **options: Any) -> Any:
    return waiting.wait_conn(*args, **options)


substitute(waiting, "wait_conn")(_connect)
substitute(waiting, "wait_conn_async")(_connect_async)
substitute(psycopg.BaseConnection, "cancel")(_connect)
if hasattr(waiting, "wait_connect"):  # later releases begin to connect before they wait
    substitute(psycopg.generators, "connect_start")(_connect)
    substitute(waiting, "wait_connect")(_connect)


@substitute(psycopg.Connection, "wait")
def _wait(state: TurnState, process: VirtualProcess, original: Any, connection: Any, work: Any, **options: Any) -> Any:
    if not (actor := current_actor()):
        return original(connection, work, **options)
    pauses = _carry_out(process, connection, work)
    try:
        while True:
            actor.sleep(next(pauses))
    except StopIteration as done:
        return done.value


@substitute(psycopg.AsyncConnection, "wait")
async def _wait_async(
    state: TurnState, process: VirtualProcess, original: Any, connection: Any, work: Any, **options: Any
) -> Any:
    await asyncio.sleep(0)  # other tasks run while a query is on its way
    pauses = _carry_out(process, connection, work)
    try:
        while True:
            await asyncio.sleep(next(pauses))
    except StopIteration as done:
        return done.value
    except asyncio.CancelledError:
        if process.is_over:
            raise
        connection.cancel()
        while connection.pgconn.get_result():
            pass
        raise


def _carry_out(process: VirtualProcess, connection: Any, work: Any) -> Generator[float, None, Any]:
    """Yields virtual pauses."""
    conversation, pgconn = conversation_of(process, connection), connection.pgconn
    arguments = dict(inspect.getgeneratorlocals(work)) if inspect.isgenerator(work) else {}
    cursor = arguments.get("self")  # if a cursor's method made this generator
    conversation.before_statement()
    try:
        wanted = next(work)
        while True:
            if not (ready := _ready(pgconn.socket, wanted)):
                if pgconn.transaction_status != pq.TransactionStatus.ACTIVE:
                    process.refuse("waits for a notification from PostgreSQL")
                yield from conversation.pauses_for_locks()
            wanted = work.send(ready)
    except StopIteration as done:
        result = done.value
    except psycopg.Error as error:
        conversation.after_error(pgconn.transaction_status, error.diag)
        raise
    if query := getattr(cursor, "_query", None):
        conversation.note_text(query.query, arguments.get("params") or arguments.get("params_seq"))
    conversation.after_statement(pgconn.transaction_status, getattr(cursor, "rowcount", None))
    return result


def _ready(descriptor: int, wanted: int) -> int:
    reads = select.POLLIN if wanted & waiting.Wait.R else 0
    writes = select.POLLOUT if wanted & waiting.Wait.W else 0
    events = events_soon(descriptor, reads | writes)
    return (waiting.Ready.R if events & reads else 0) | (waiting.Ready.W if events & writes else 0)
