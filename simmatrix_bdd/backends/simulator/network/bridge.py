"""A plain socket to the in-memory broker, for a client that does not go through an event loop's connection."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any

from ....network.tls import OptionalTls
from ..processes.virtual_process import VirtualProcess
from .ports import Ends

_CHUNK = 65_536


class Bridge(asyncio.Protocol):
    def __init__(self, process: VirtualProcess, own: socket.socket, port: int) -> None:
        self._scheduler, self._unsent = process.scheduler, bytearray()
        self._for_the_wire = bytearray()
        self._tls = OptionalTls(process.case.network.authority.context, self._for_the_wire.extend)
        self._far: socket.socket | None = None
        self._transport = process.connect_to_broker(self, _call)
        self._far = process.case.network.pair_with(process.name, own, Ends(0, port))
        self._scheduler.chores.append(self._carry)

    def data_received(self, data: bytes) -> None:
        self._unsent += data
        self._scheduler.clock.later(0, self._scheduler.poll)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._far:
            self._scheduler.chores.remove(self._carry)
            self._far.close()
            self._far = None
            self._scheduler.clock.later(0, self._scheduler.poll)

    def _carry(self) -> None:
        try:
            while self._far and not self._tls.has_ended and (data := self._far.recv(_CHUNK)):
                self._transport.write(self._tls.receive(data))
            self._transport.close()
        except BlockingIOError:
            pass
        except ConnectionError:
            self._transport.close()
        self._tls.send(bytes(self._unsent))  # only now, since the client may have begun with a handshake
        self._unsent.clear()
        try:
            while self._far and self._for_the_wire:
                del self._for_the_wire[: self._far.send(self._for_the_wire)]
        except OSError:
            pass


def _call(callback: Callable[..., object], *args: Any) -> None:
    callback(*args)
