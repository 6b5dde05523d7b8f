"""Keeps the virtual ports of a case. None of them exists on this machine.

A connection is a pair of Unix sockets, which the kernel serves at once and in order. A listener is such a pair too,
through which the far end of each new connection is passed.
"""

import errno
import itertools
import os
import socket
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....bus.nats.memory.brokers import broker_name
from ....contract import Contract
from ....contract.keys.values import HostAndPort
from ....history.entries import HARNESS
from ....network.authority import Authority
from ....predict.flow import flow_of
from ....scenario.case import agent_of

LOOPBACK = "127.0.0.1"
_NAMES_OF_LOOPBACK = {"", "localhost", LOOPBACK, "::1", "0.0.0.0", "::", socket.gethostname().lower()}
_FIRST_PORT, _FIRST_EPHEMERAL = 20_000, 40_000

StoreDoor = Callable[[Any, socket.socket], None]
"""Takes the process that connects to a store, and the far end of its socket."""


def is_loopback(host: object) -> bool:
    return str(host).lower() in _NAMES_OF_LOOPBACK


class PortPlace(NamedTuple):
    """Where the contract fixes an address, each instance has a loopback of its own, as on the process backend."""

    loopback: str
    port: int


@dataclass
class Ends:
    """What a socket says about itself."""

    own: int
    peer: int | None = None
    callee: str = ""
    """Of a client: who listens there."""
    is_awaiting_answer: bool = False


class Listener(NamedTuple):
    owner: str
    door: socket.socket


class Network:
    def __init__(self, contract: Contract, authority: Authority) -> None:
        self.authority = authority
        self.changes = 0
        self.hosts: dict[str, int] = {}
        """By instance."""
        self.store_hosts: set[str] = set()
        """Those of real database servers."""
        self._stores: dict[int | str, StoreDoor] = {}
        """By a port, or by the path of a Unix socket."""
        self.stub_at: Callable[[int], str] = lambda port: ""
        self.relayed: list[socket.socket] = []
        """The harness's ends of the calls between agents that it has stepped into."""
        self._contract = contract
        self._numbers, self._ephemeral = itertools.count(_FIRST_PORT), itertools.count(_FIRST_EPHEMERAL)
        self._ports: dict[str, int] = {}
        self._ways: dict[int, PortPlace] = {}
        """The ports that mean the same to everybody."""
        self._listeners: dict[PortPlace, Listener] = {}
        self._ends: dict[int, Ends] = {}
        """By inode, since a socket may be duplicated."""
        self._sockets: dict[str, list[weakref.ref[socket.socket]]] = defaultdict(list)

    def reserve_port(self) -> int:
        """For the harness."""
        port = next(self._numbers)
        self._ways[port] = self._place(HARNESS, port)
        return port

    def add_store(self, server: HostAndPort | str, door: StoreDoor) -> int:
        """Returns the port of its relay. For code that fixes the server's own address, that leads there too."""
        port = next(self._numbers)
        self._stores[port] = door
        self._stores.setdefault(server if isinstance(server, str) else server.port, door)
        return port

    def store_at(self, instance: str, address: tuple[Any, ...] | str) -> StoreDoor | None:
        if isinstance(address, str):
            return self._stores.get(address)
        host, port = address[:2]
        is_its_host = is_loopback(host) or str(host).lower() in self.store_hosts
        return self._stores.get(port) if is_its_host and not self.find(instance, host, port) else None

    def port_to(self, instance: str) -> int:
        if instance not in self._ports:
            port = self._ports[instance] = next(self._numbers)
            self._ways[port] = self._place(instance, self._contract.agents[agent_of(instance)].port or port)
        return self._ports[instance]

    def own_port(self, instance: str) -> int:
        return self._ways[self.port_to(instance)].port if self._contract.has_port(agent_of(instance)) else 0

    def is_listening(self, instance: str) -> bool:
        return self._listener_at(self._ways[self.port_to(instance)]) is not None

    def listener_of(self, place: PortPlace) -> str:
        """The instance, if there is one."""
        return listener.owner if (listener := self._listener_at(place)) else ""

    def is_broker(self, instance: str, host: object, port: object) -> bool:
        if instance in self.hosts and host == broker_name(self.hosts[instance]):
            return True
        fixed = self._contract.bus.address
        if fixed is None or str(port) != str(fixed.port):
            return False
        return str(host).lower() == fixed.host or (is_loopback(host) and is_loopback(fixed.host))

    def ends_of(self, own: socket.socket) -> Ends | None:
        return self._ends.get(os.fstat(own.fileno()).st_ino) if self._ends and own.fileno() >= 0 else None

    def bind(self, instance: str, own: socket.socket, port: int) -> None:
        if self._listener_at(self._place(instance, port)):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
        self.adopt(instance, own, Ends(port or next(self._ephemeral)))

    def listen(self, instance: str, own: socket.socket) -> None:
        ends = self.ends_of(own) or Ends(next(self._ephemeral))
        place = self._place(instance, ends.own)
        if (other := self._listener_at(place)) and other.owner != instance:
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
        if not other:
            self._listeners[place] = Listener(instance, self.pair_with(instance, own, ends))
            self.changes += 1

    def find(self, instance: str, host: object, port: int) -> PortPlace | None:
        """None for an address outside the case."""
        own = self._place(instance, port)
        if not is_loopback(host):
            return None
        if port in self._ways or self._listener_at(own):
            return self._ways.get(port, own)
        name, agents = agent_of(instance), self._contract.agents
        for needed in (name, *flow_of(self._contract).needs_of[name]) if name in agents else ():
            if needed in agents and agents[needed].port == port:
                return own if needed == name else self._place(f"{needed}-1", port)
        return own if own in self._listeners else None

    def connect(self, instance: str, own: socket.socket, place: PortPlace, port: int) -> None:
        if not (listener := self._listener_at(place)):
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        ends = Ends(next(self._ephemeral), port, listener.owner)
        with self.pair_with(instance, own, ends) as far:
            self._ends[os.fstat(far.fileno()).st_ino] = Ends(place.port, ends.own)
            socket.send_fds(listener.door, [b"c"], [far.fileno()])

    def pair_with(self, instance: str, own: socket.socket, ends: Ends) -> socket.socket:
        """Makes `own` one end of a pair, and returns the other, which does not block."""
        near, far = socket.socketpair()
        with near:
            os.dup2(near.fileno(), own.fileno(), inheritable=False)
        own.settimeout(own.gettimeout())
        far.setblocking(False)
        self.adopt(instance, own, ends)
        return far

    def adopt(self, instance: str, own: socket.socket, ends: Ends) -> None:
        self._ends[os.fstat(own.fileno()).st_ino] = ends
        self._sockets[instance].append(weakref.ref(own))

    def hang_up(self, instance: str) -> None:
        """Its descriptors stay open, so that their objects close nobody else's later, but lead nowhere."""
        for own in self._open_sockets(instance):
            self._sever(own)

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.door.close()
        for end in self.relayed:
            end.close()
        for instance in self._sockets:
            for own in self._open_sockets(instance):
                os.close(own.detach())

    def _open_sockets(self, instance: str) -> list[socket.socket]:
        sockets = (reference() for reference in self._sockets.get(instance, ()))
        return list(dict.fromkeys(own for own in sockets if own and own.fileno() >= 0))

    def _sever(self, own: socket.socket) -> None:
        near, far = socket.socketpair()
        with near, far:
            os.dup2(near.fileno(), own.fileno(), inheritable=False)

    def _place(self, instance: str, port: int) -> PortPlace:
        return PortPlace(instance if self._contract.has_fixed_addresses else "", port)

    def _listener_at(self, place: PortPlace) -> Listener | None:
        """Nothing is ever sent to a door, so all that can be read from it is that its listener has closed."""
        if (listener := self._listeners.get(place)) and listener.door.fileno() >= 0:
            with suppress(BlockingIOError):
                with suppress(ConnectionResetError):
                    os.read(listener.door.fileno(), 1)
                listener.door.close()
                return None
            return listener
        return None
