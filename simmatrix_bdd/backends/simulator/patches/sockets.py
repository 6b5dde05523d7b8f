"""TCP sockets that stay inside the case. Importing this module registers the substitutes."""

import os
import select
import socket
from types import FrameType
from typing import Any

from ..network.bridge import Bridge
from ..network.calls import connect_in_the_case
from ..network.ports import LOOPBACK, Ends, is_loopback
from ..processes.steps import take_step
from ..processes.turn_state import TurnState, substitute, waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor
from ..scheduler.frames import agent_frames
from .polling import readiness

Socket = socket.socket


def _is_tcp(own: Socket) -> bool:
    return own.family in (socket.AF_INET, socket.AF_INET6) and own.type == socket.SOCK_STREAM


def _address(own: Socket, port: int) -> tuple[Any, ...]:
    return ("::1", port, 0, 0) if own.family == socket.AF_INET6 else (LOOPBACK, port)


@substitute(socket, "getaddrinfo")
def _resolve(
    state: TurnState,
    process: VirtualProcess,
    original: Any,
    host: Any,
    port: Any,
    family: int = 0,
    type: int = 0,
    proto: int = 0,
    flags: int = 0,
) -> Any:
    """No name is looked up. One that is not of the case is refused when something connects to it."""
    name = os.fsdecode(host or "")
    if name.lower() in process.case.network.store_hosts:
        name = LOOPBACK
    if not is_loopback(name) and any(_is_psycopg(frame) for frame in agent_frames()):
        process.refuse(f"connects to PostgreSQL at {name}:{port}, which is outside the case")
    number = original(LOOPBACK, port or 0, socket.AF_INET)[0][4][1]
    if family == socket.AF_INET6 and is_loopback(name):
        return [(socket.AF_INET6, type or socket.SOCK_STREAM, proto, "", ("::1", number, 0, 0))]
    return [(socket.AF_INET, type or socket.SOCK_STREAM, proto, "", (LOOPBACK if is_loopback(name) else name, number))]


def _is_psycopg(frame: FrameType) -> bool:
    """It hands the answer to libpq, which would reject a name before it tries to connect."""
    return str(frame.f_globals.get("__name__")).startswith("psycopg.")


def _look_up(state: TurnState, process: VirtualProcess, original: Any, host: str) -> Any:
    return LOOPBACK if is_loopback(host) else host


substitute(socket, "gethostbyname")(_look_up)
substitute(socket, "gethostbyaddr")(lambda *args: ("localhost", [], [_look_up(*args)]))


@waiting_substitute(Socket, "bind")
def _bind(actor: Actor, process: VirtualProcess, original: Any, own: Socket, address: Any) -> None:
    process.case.network.bind(process.name, own, address[1]) if _is_tcp(own) else original(own, address)


@waiting_substitute(Socket, "listen")
def _listen(actor: Actor, process: VirtualProcess, original: Any, own: Socket, *backlog: int) -> None:
    process.case.network.listen(process.name, own) if _is_tcp(own) else original(own, *backlog)


@waiting_substitute(Socket, "accept")
def _accept(actor: Actor, process: VirtualProcess, original: Any, own: Socket) -> Any:
    network = process.case.network
    if not network.ends_of(own):
        return original(own)
    _wait(actor, own, select.POLLIN)
    if not (descriptors := socket.recv_fds(own, 1, 1)[1]):
        raise OSError("the listener was shut down")
    accepted = Socket(own.family, own.type, own.proto, descriptors[0])
    accepted.settimeout(socket.getdefaulttimeout())
    ends = network.ends_of(accepted)
    assert ends
    network.adopt(process.name, accepted, ends)
    return accepted, _address(own, ends.peer or 0)


@substitute(Socket, "connect")
def _connect(state: TurnState, process: VirtualProcess, original: Any, own: Socket, address: Any) -> None:
    network = process.case.network
    if process.is_over:
        process.exit(1)
    if not _is_tcp(own):
        original(own, address)
    elif network.is_broker(process.name, *address[:2]):
        Bridge(process, own, address[1])
    elif door := network.store_at(process.name, address):
        door(process, network.pair_with(process.name, own, Ends(0, address[1])))
    elif place := network.find(process.name, *address[:2]):
        connect_in_the_case(process, own, place, address[1])
    else:
        process.refuse(
            f"connects to {address[0]}:{address[1]}, which is outside the case: not its broker (that is the nats_url "
            "placeholder, or bus.address), a store, a stub, the model, or the port of an agent that it needs"
        )


@substitute(Socket, "connect_ex")
def _try_to_connect(state: TurnState, process: VirtualProcess, original: Any, own: Socket, address: Any) -> int | None:
    try:
        own.connect(address)
    except OSError as error:
        return error.errno
    return 0


@substitute(Socket, "getsockname")
def _own_address(state: TurnState, process: VirtualProcess, original: Any, own: Socket) -> Any:
    ends = process.case.network.ends_of(own)
    return _address(own, ends.own) if ends else original(own)


@substitute(Socket, "getpeername")
def _peer_address(state: TurnState, process: VirtualProcess, original: Any, own: Socket) -> Any:
    ends = process.case.network.ends_of(own)
    return _address(own, ends.peer) if ends and ends.peer else original(own)


def _option(state: TurnState, process: VirtualProcess, original: Any, own: Socket, level: int, *args: Any) -> Any:
    """What tunes TCP means nothing to a Unix socket."""
    is_about_tcp = level != socket.SOL_SOCKET or args[0] == socket.SO_REUSEPORT
    return 0 if is_about_tcp and process.case.network.ends_of(own) else original(own, level, *args)


substitute(Socket, "setsockopt")(_option)
substitute(Socket, "getsockopt")(_option)


def _wait(actor: Actor, own: Socket, events: int) -> None:
    timeout = own.gettimeout()
    if timeout != 0 and own.fileno() >= 0 and not actor.wait_for(readiness(own.fileno(), events), timeout, polls=True):
        raise TimeoutError("timed out")


def _receive(actor: Actor, process: VirtualProcess, original: Any, own: Socket, *args: Any, **options: Any) -> Any:
    _wait(actor, own, select.POLLIN)
    received = original(own, *args, **options)
    if ends := process.case.network.ends_of(own):
        ends.is_awaiting_answer = False
    return received


waiting_substitute(Socket, "recv")(_receive)
waiting_substitute(Socket, "recv_into")(_receive)


@waiting_substitute(Socket, "send")
def _send(actor: Actor, process: VirtualProcess, original: Any, own: Socket, data: Any, flags: int = 0) -> Any:
    note_call(process, process.case.network.ends_of(own))
    _wait(actor, own, select.POLLOUT)
    return original(own, data, flags | socket.MSG_DONTWAIT)


@waiting_substitute(Socket, "sendall")
def _send_all(actor: Actor, process: VirtualProcess, original: Any, own: Socket, data: Any, flags: int = 0) -> None:
    left = memoryview(data).cast("B")
    while left:
        left = left[Socket.send(own, left, flags) :]


def note_call(process: VirtualProcess, ends: Ends | None) -> None:
    """The first bytes that a client sends, or the first since an answer."""
    if ends and ends.callee and not ends.is_awaiting_answer:
        ends.is_awaiting_answer = True
        take_step(process, "call", f"calls to {ends.callee}")
