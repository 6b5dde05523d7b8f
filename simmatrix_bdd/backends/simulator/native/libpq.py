"""Leads libpq's own sockets to the relays of the case's stores, and has it wait for them on virtual time.

These functions stand in for libc's while an agent has its turn. Each returns None to have libc's own called.
"""

import contextlib
import ctypes
import errno
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from ....stores.server_store import NO_STORE
from ..network.ports import LOOPBACK
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor
from ..scheduler.frames import agent_frames, force_out
from .calls import socket_address
from .linkage import LIBC, Slot

_Real = Callable[..., int]
_POLLFD_SIZE = 8


def stand_in_for(slot: Slot) -> Callable[..., int | None] | None:
    if slot.library.startswith("libpq"):
        return _IN_LIBPQ.get(slot.function)
    return _lock if slot.library.startswith("_psycopg.") and slot.function == "pthread_mutex_lock" else None


def _fail(number: int) -> int:
    ctypes.set_errno(number)
    return -1


def _look_up(actor: Actor, process: VirtualProcess, real: _Real, host: bytes | None, *others: Any) -> int | None:
    is_a_store = os.fsdecode(host or b"").lower() in process.case.network.store_hosts
    return real(LOOPBACK.encode(), *others) if is_a_store else None


def _connect(actor: Actor, process: VirtualProcess, real: _Real, descriptor: int, pointer: int, size: int) -> int:
    address = socket_address(pointer, size) or ""
    if not (door := process.case.network.store_at(process.name, address)):
        place = address if isinstance(address, str) else "{}:{}".format(*address)
        process.refuse_later(f"connects to {place} through libpq, which is outside the case: {NO_STORE}")
    if not door or process.is_over:
        return _give_way(actor)
    near, far = socket.socketpair()
    with near:
        near.setblocking(is_blocking := os.get_blocking(descriptor))
        os.dup2(near.fileno(), descriptor, inheritable=False)
    far.setblocking(False)
    if is_blocking:  # PQcancel, which waits in recv for the server to hang up
        far.shutdown(socket.SHUT_WR)
    process.libpq_sockets.add(os.fstat(descriptor).st_ino)
    door(process, far)
    return 0


def _receive(actor: Actor, process: VirtualProcess, real: _Real, descriptor: int, *others: Any) -> int | None:
    """To send on another's connection shows nothing: the garbage collector does that when it closes one."""
    if os.fstat(descriptor).st_ino in process.libpq_sockets or process.is_over:
        return None
    process.refuse_later(
        "uses a connection to PostgreSQL that is not its own, such as one that a library keeps for all"
    )
    return _fail(errno.ECONNRESET)


def _poll(actor: Actor, process: VirtualProcess, real: _Real, wanted: int, count: int, milliseconds: int) -> int:
    """`wanted` lies on the C stack, which belongs to other greenlets while this one waits."""
    copy = ctypes.create_string_buffer(ctypes.string_at(wanted, count * _POLLFD_SIZE))
    try:
        with actor.in_c():
            actor.wait_for(lambda: real(copy, count, 0), None if milliseconds < 0 else milliseconds / 1000, polls=True)
    except BaseException:
        return _unwind()
    return real(wanted, count, 0)


def _lock(actor: Actor, process: VirtualProcess, real: _Real, mutex: int) -> int | None:
    """psycopg2 holds a connection's mutex while it waits for the server."""

    def is_taken() -> bool:
        return bool(LIBC.pthread_mutex_trylock(ctypes.c_void_p(mutex)) == 0)

    try:
        while not is_taken():
            with actor.in_c(holds_a_connection=False):
                actor.suspend(probe=lambda: is_taken() and LIBC.pthread_mutex_unlock(ctypes.c_void_p(mutex)) == 0)
    except BaseException:  # whoever held it has been unwound first
        _unwind()
        return None
    return 0


def _give_way(actor: Actor) -> int:
    """The instance is over, and gets no further turn until its case is."""
    with contextlib.suppress(BaseException):
        actor.wait_for(lambda: False)
    return _unwind()


def _unwind() -> int:
    """Nothing can be raised through C. So the call fails, and the next line of Python raises."""
    frame = sys._getframe(1)
    force_out(each for each in agent_frames(frame) if not each.f_globals.get("__name__", "").startswith(__package__))
    return _fail(errno.EIO)


_IN_LIBPQ: dict[str, Callable[..., int | None]] = {
    "getaddrinfo": _look_up,
    "connect": _connect,
    "recv": _receive,
    "poll": _poll,
}
