"""psycopg2. Its connections and cursors are subclasses of ours, and it waits for the server in a callback of ours."""

import os
import select
import socket
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import psycopg2
from psycopg2 import extensions

from ...processes.turn_state import TurnState, current_process, on_real_time, substitute
from ...processes.virtual_process import VirtualProcess
from ...scheduler.actors import current_actor
from ..factories import mixed_with
from .addresses import check_address
from .conversation import Conversation, conversation_of, events_soon

T = TypeVar("T")
_EVENTS = {extensions.POLL_READ: select.POLLIN, extensions.POLL_WRITE: select.POLLOUT}


class Psycopg2Cursor(extensions.cursor):
    """Its methods are added below."""


class Psycopg2Connection(extensions.connection):
    def __init__(self, dsn: str, *args: Any, **options: Any) -> None:
        process = current_process()
        assert process
        check_address(process, extensions.parse_dsn(dsn))
        self._simmatrix_lock = threading.RLock()
        """Taken before psycopg2's own, on which a second thread would wait in real time."""
        with on_real_time():
            super().__init__(dsn, *args, **options)
        Conversation(process, self, self.get_dsn_parameters(), _hang_up)

    def cursor(self, name: Any = None, cursor_factory: Any = None, *args: Any, **options: Any) -> Any:
        usual: Any = self.cursor_factory
        factory = _with_ours(cursor_factory or usual or extensions.cursor, Psycopg2Cursor)
        return super().cursor(name, factory, *args, **options)

    def cancel(self) -> None:
        with on_real_time():
            super().cancel()

    def close(self) -> None:
        with self._simmatrix_lock:
            super().close()


def _hang_up(connection: Any) -> None:
    """`close` would wait for ever for a statement that the dead instance is in the midst of."""
    if connection.info.transaction_status != extensions.TRANSACTION_STATUS_ACTIVE:
        extensions.connection.close(connection)
        return
    with socket.socket(fileno=os.dup(connection.fileno())) as own:
        own.shutdown(socket.SHUT_RDWR)


def _run(connection: Any, cursor: Any, statement: Callable[[], T], *, may_pause: bool = True) -> T:
    process = current_process()
    if process is None or connection.closed:
        return statement()
    conversation = conversation_of(process, connection)
    with connection._simmatrix_lock:
        conversation.before_statement()
        outer = extensions.get_wait_callback()
        extensions.set_wait_callback(partial(_wait, conversation, outer) if may_pause else None)
        try:
            try:
                result = statement()
            finally:
                extensions.set_wait_callback(outer)
        except psycopg2.Error as error:
            conversation.after_error(connection.info.transaction_status, error.diag)
            raise
        if cursor:
            conversation.note_text(cursor.query)
        conversation.after_statement(connection.info.transaction_status, cursor.rowcount if cursor else None)
        return result


def _wait(conversation: Conversation, outer: Any, connection: Any) -> None:
    """There is one callback for the whole interpreter, so it is taken away while others have their turns."""
    own, actor = extensions.get_wait_callback(), current_actor()
    while (wanted := connection.poll()) != extensions.POLL_OK:
        if not events_soon(connection.fileno(), _EVENTS[wanted]) and actor:
            extensions.set_wait_callback(outer)
            for pause in conversation.pauses_for_locks():
                actor.sleep(pause)
            extensions.set_wait_callback(own)


def _statement_of_connection(original: Any) -> Any:
    def method(connection: Any, *args: Any, **options: Any) -> Any:
        return _run(connection, None, partial(original, connection, *args, **options))

    return method


def _statement_of_cursor(original: Any, *, may_pause: bool = True, only_if_named: bool = False) -> Any:
    def method(cursor: Any, *args: Any, **options: Any) -> Any:
        statement = partial(original, cursor, *args, **options)
        if only_if_named and cursor.name is None:
            return statement()
        return _run(cursor.connection, cursor, statement, may_pause=may_pause)

    return method


for _name in ("commit", "rollback", "tpc_prepare", "tpc_commit", "tpc_rollback"):
    setattr(Psycopg2Connection, _name, _statement_of_connection(getattr(extensions.connection, _name)))
for _name in ("execute", "executemany", "callproc"):
    setattr(Psycopg2Cursor, _name, _statement_of_cursor(getattr(extensions.cursor, _name)))
for _name in ("copy_from", "copy_to", "copy_expert"):  # psycopg2 does not copy with a callback
    setattr(Psycopg2Cursor, _name, _statement_of_cursor(getattr(extensions.cursor, _name), may_pause=False))
for _name in ("fetchone", "fetchmany", "fetchall", "__next__"):
    setattr(Psycopg2Cursor, _name, _statement_of_cursor(getattr(extensions.cursor, _name), only_if_named=True))


def _with_ours(factory: Any, ours: type) -> Any:
    if not isinstance(factory, type) and (process := current_process()):
        process.refuse("gives psycopg2 a factory that is not a class, so that its queries cannot be seen")
    return mixed_with(factory, ours)


@substitute(psycopg2, "_connect")
def _connect(
    state: TurnState, process: VirtualProcess, original: Any, dsn: str, connection_factory: Any = None, **options: Any
) -> Any:
    if any(options.values()):
        process.refuse("uses psycopg2's asynchronous connections, whose queries cannot be seen")
    return original(dsn, connection_factory=_with_ours(connection_factory or extensions.connection, Psycopg2Connection))
