"""For code that fixes its addresses: each instance has a network of its own, with a way out to what the case offers."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from ...contract.keys.values import HostAndPort
from ...errors import CannotTell
from ...network.relay_thread import OpenPort, RelayThread, Stream, join
from .namespace import Namespace, local_ip

Ways = Mapping[HostAndPort, HostAndPort]
"""For an address as an instance knows it, the one on this machine or beyond that it leads to."""


def on_loopback(port: int) -> HostAndPort:
    return HostAndPort("127.0.0.1", port)


class OwnNetworks:
    def __init__(self, relay_thread: RelayThread, folder: Path, undo: ExitStack) -> None:
        self._relay_thread, self._folder, self._undo = relay_thread, folder, undo.enter_context(ExitStack())
        self._namespaces: dict[str, Namespace] = {}
        self._entrances: set[str] = set()
        self._stub_ports: dict[tuple[str, int], OpenPort] = {}

    def wrapper(self, instance: str, ways: Ways, folder: Path) -> list[str]:
        """The network is made at the first call, and lasts over restarts."""
        if instance not in self._namespaces:
            namespace = Namespace({address.host for address in ways}, self._folder / f"{instance}.hosts")
            self._undo.callback(namespace.close)
            # Two names of one server are one address in there, and `localhost` is offered on IPv6 too.
            ordered = sorted(ways.items(), key=lambda way: way[0].host == "localhost")
            distinct = {(local_ip(inside.host), inside.port, _machine(to)): (inside, to) for inside, to in ordered}
            for inside, outside in distinct.values():
                self._open_way(instance, namespace, inside, outside)
            self._namespaces[instance] = namespace
        return self._namespaces[instance].wrapper(folder)

    def _open_way(self, instance: str, namespace: Namespace, inside: HostAndPort, outside: HostAndPort) -> None:
        dial = partial(asyncio.open_connection, *outside)
        try:
            self._relay_thread.bridge(_bound(namespace.socket(), local_ip(inside.host), inside.port), dial, join)
        except OSError as error:
            raise CannotTell(f"{inside} cannot be offered to {instance}: {error.strerror}") from None
        if inside.host == "localhost":
            with suppress(OSError):  # without IPv6, nobody looks for it there
                self._relay_thread.bridge(_bound(namespace.socket(socket.AF_INET6), "::1", inside.port), dial, join)

    def offer_stub(self, instance: str, port: int, *, is_up: bool) -> None:
        """The way to one that is down is closed, so that a call is refused, and not taken and then dropped."""
        if instance not in self._namespaces or is_up == ((instance, port) in self._stub_ports):
            return
        if is_up:
            listener = self._namespaces[instance].socket()
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            dial = partial(asyncio.open_connection, *on_loopback(port))
            self._stub_ports[instance, port] = self._relay_thread.bridge(
                _bound(listener, *on_loopback(port)), dial, join
            )
        else:
            self._relay_thread.call(self._relay_thread.take_down(self._stub_ports.pop((instance, port))))

    def open_entrance(self, instance: str, outer: int, inner: int) -> None:
        """Lead that loopback port of this machine to the instance's own. While nothing listens, it hangs up."""
        if instance not in self._entrances:
            self._entrances.add(instance)
            listener = socket.create_server(("127.0.0.1", outer))
            self._relay_thread.bridge(listener, partial(self._dial, instance, inner), join)

    async def _dial(self, instance: str, port: int) -> Stream:
        return await asyncio.open_connection(sock=await asyncio.to_thread(self._connect, instance, port))

    def answers(self, instance: str, port: int) -> bool:
        with suppress(OSError), closing(self._connect(instance, port)):
            return True
        return False

    def _connect(self, instance: str, port: int) -> socket.socket:
        if instance not in self._namespaces:
            raise ConnectionRefusedError(f"{instance} has not been started")
        with ExitStack() as on_failure:
            line = on_failure.enter_context(self._namespaces[instance].socket())
            line.settimeout(5)
            line.connect(("127.0.0.1", port))
            if line.getsockname() == line.getpeername():  # TCP lets a port in the outgoing range meet itself
                raise ConnectionRefusedError(f"{instance} does not listen")
            on_failure.pop_all()
        return line


def _machine(address: HostAndPort) -> HostAndPort:
    return on_loopback(address.port) if address.host == "localhost" else address


def _bound(listener: socket.socket, host: str, port: int) -> socket.socket:
    try:
        listener.bind((host, port))
    except OSError:
        listener.close()
        raise
    return listener
