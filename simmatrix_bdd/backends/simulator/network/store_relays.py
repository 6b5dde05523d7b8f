"""Relays between instances and the real servers of their stores, served between the agents' turns.

An instance has one end of a pair of Unix sockets. What it has written there is passed to the server, and virtual time
stands still until the server has answered all that it can. So no agent ever sees how long the server took.
"""

import select
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from ....stores.locations import Location
from ....stores.server_store import Caller, ServerStore, StoreConversation
from ..processes.turn_state import TurnState
from ..processes.virtual_process import SharedByProcesses, VirtualProcess
from ..processes.watchdog import Watchdog
from .ports import LOOPBACK

_CHUNK = 65_536
_FIRST_LOOK, _LATER_LOOKS = 5, 20
"""Real milliseconds of silence, after which the conversation is asked whether its answer is blocked."""
_CONNECT_PATIENCE = 10.0


class SimulatedRelays:
    def __init__(self, servers: Mapping[str, ServerStore], case: SharedByProcesses, watchdog: Watchdog) -> None:
        self.locations: dict[str, Location] = {}
        """The same for all instances, since it is known who connects."""
        self._case, self._watchdog = case, watchdog
        self._lines: list[_SocketLine] = []
        self._clients = select.poll()
        self._is_carrying = False
        for name, server in servers.items():
            port = case.network.add_store(server.address, partial(self._take, server))
            self.locations[name] = server.location_at(f"{LOOPBACK}:{port}")
        if servers:
            case.scheduler.chores.append(self._carry)

    def _take(self, server: ServerStore, process: VirtualProcess, client: socket.socket) -> None:
        if TurnState.active and (library := TurnState.active.importing_library()):
            process.refuse_later(f"connects to a store while it imports {library}, which all instances share")
            return client.close()
        self._lines.append(line := _SocketLine(server, process, client, self._watchdog))
        self._clients.register(client, select.POLLIN)
        process.connections[line] = _SocketLine.lose_client

    def _carry(self) -> None:
        """One connection after another, so that the server gets their requests in the same order in every run."""
        if self._is_carrying:
            return
        ready = {descriptor for descriptor, _ in self._clients.poll(0)}
        if not (due := [line for line in self._lines if line.is_due or line.client.fileno() in ready]):
            return
        self._is_carrying = True
        try:
            while due:
                for line in due:
                    line.hear_client()
                    line.hear_server()
                while sum(line.hear_server() for line in self._lines):  # a commit may have let others go on
                    pass
                has_crash = sum(line.finish_round(self._clients) for line in self._lines)
                self._lines = [line for line in self._lines if not line.has_ended]
                due = self._lines if has_crash else []
        finally:
            self._is_carrying = False

    def close(self) -> None:
        for line in self._lines:
            line.close()


class _SocketLine:
    def __init__(self, store: ServerStore, process: VirtualProcess, client: socket.socket, watchdog: Watchdog) -> None:
        self.client = client
        self.is_due = True
        """It has something to do, whether or not the client has written."""
        self.has_ended = False
        self._store, self._process, self._watchdog = store, process, watchdog
        self._for_client, self._for_server = bytearray(), bytearray()
        self._server: socket.socket | None = None
        self._conversation: StoreConversation | None = None
        self._is_client_gone = self._is_server_gone = self._is_closing = self._has_said_goodbye = False
        self._was_blocked = False

    def to_client(self, data: bytes) -> None:
        if not self._is_closing:
            self._for_client += data
            self.is_due = True

    def to_server(self, data: bytes) -> None:
        if not self._is_closing:
            self._for_server += data

    def break_off(self) -> None:
        self._is_closing = self.is_due = True

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        def act() -> None:
            if not self._is_closing:
                action()
                self.is_due = True
                self._process.scheduler.poll()

        self._process.scheduler.clock.later(seconds, act)

    def lose_client(self) -> None:
        self._is_client_gone = True
        self.break_off()

    def hear_client(self) -> None:
        self.is_due = False
        if not self._conversation and not self._is_closing:
            self._begin()
        while self._conversation and not self._is_closing and (data := receive_now(self.client)) is not None:
            if data:
                self._conversation.from_client(data)
            else:
                self.hear_server()
                self.lose_client()

    def _begin(self) -> None:
        process, name = self._process, self._store.name
        case = process.case
        try:
            self._server = _dial(self._store)
        except OSError as error:
            case.give_up(f"the server of the store {name} cannot be reached: {error}")
            return self.break_off()
        tls = case.network.authority.offer(case.doubts, process.name, f"the store {name}")
        clock = case.scheduler.clock
        caller = Caller(process.name, case.chain, lambda: clock.now, tls, case.doubts, case.give_up, True, self._thread)
        self._conversation = self._store.converse(caller, self)

    def _thread(self) -> int:
        actors, latest = self._process.actors, self._process.scheduler.latest
        return actors.index(latest) if latest in actors else 0

    def hear_server(self) -> bool:
        """Until it owes nothing, or is blocked. A connection that closes is awaited too, since it may hold locks."""
        server, conversation, has_heard = self._server, self._conversation, False
        patience = 0 if self._was_blocked else _FIRST_LOOK
        while server and conversation and not self._is_server_gone:
            self._write_to(server)
            if (data := receive_now(server)) is not None:
                has_heard, self._was_blocked, patience = True, False, _FIRST_LOOK
                self._take_from_server(conversation, data)
            elif not (conversation.awaits_server or self._is_closing or self._for_server) or self._is_given_up():
                break
            elif not _is_ready(server, patience, writes=bool(self._for_server)):
                self._was_blocked, patience = conversation.is_blocked(), _LATER_LOOKS
                if self._was_blocked and not _is_ready(server, 0, writes=False):
                    break
        return has_heard

    def _take_from_server(self, conversation: StoreConversation, data: bytes) -> None:
        if data:
            conversation.from_server(data)
        else:
            self._is_server_gone = True
            self.break_off()

    def _is_given_up(self) -> bool:
        case = self._process.case
        if self._watchdog.is_overdue:
            case.refuse(self._process.name, f"has kept the store {self._store.name} busy for bus.timeout of real time")
        return bool(case.refusals)

    def _write_to(self, server: socket.socket) -> None:
        send_now(server, self._for_server)
        if self._is_closing and not self._for_server and not self._has_said_goodbye:
            self._has_said_goodbye = True
            with suppress(OSError):
                server.shutdown(socket.SHUT_WR)

    def finish_round(self, clients: "select.poll") -> bool:
        """Hands the client its answers. Returns whether a crash has made another round necessary."""
        process = self._process
        if self._is_client_gone:
            self._for_client.clear()
        if send_now(self.client, self._for_client):
            process.scheduler.has_answered = True
        self.is_due = bool(self._for_client)
        if self._is_closing and not self._for_client and self.client.fileno() >= 0:
            clients.unregister(self.client)
            self.client.close()
            process.connections.pop(self, None)
        if self.client.fileno() < 0 and (self._is_server_gone or not self._server):
            self.close()
        if process.name in process.case.chain.crashed and process.status is None:
            process.crash()
            return True
        return False

    def close(self) -> None:
        self.has_ended = self._is_closing = True
        self.client.close()
        if self._server:
            self._server.close()
        if self._conversation:
            self._conversation.has_ended()
        self._server = self._conversation = None


def _dial(store: ServerStore) -> socket.socket:
    if isinstance(address := store.address, str):
        server = socket.socket(socket.AF_UNIX)
        try:
            server.connect(address)
        except OSError:
            server.close()
            raise
    else:
        server = socket.create_connection(address, _CONNECT_PATIENCE)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.setblocking(False)
    return server


def receive_now(source: socket.socket) -> bytes | None:
    """None while there is nothing, and no bytes at the end."""
    try:
        return source.recv(_CHUNK)
    except BlockingIOError:
        return None
    except OSError:
        return b""


def send_now(sink: socket.socket, unsent: bytearray) -> bool:
    """As much as it takes just now. Returns whether that was anything."""
    size = len(unsent)
    try:
        while unsent:
            del unsent[: sink.send(unsent)]
    except BlockingIOError:
        pass
    except OSError:
        unsent.clear()
    return len(unsent) < size


def _is_ready(server: socket.socket, milliseconds: int, *, writes: bool) -> bool:
    poll = select.poll()
    poll.register(server, select.POLLIN | (select.POLLOUT if writes else 0))
    return bool(poll.poll(milliseconds))
