"""Connects an instance to a stub or to another agent's port, and shows that to the rule chain."""

import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from ....scenario.asks import Ask
from ....scenario.case import agent_of
from ....stubs.agent_calls import AgentCalls
from ..processes.virtual_process import VirtualProcess
from .ports import PortPlace
from .store_relays import receive_now, send_now


def connect_in_the_case(process: VirtualProcess, own: socket.socket, place: PortPlace, port: int) -> None:
    network, chain = process.case.network, process.case.chain
    caller, callee = agent_of(process.name), agent_of(network.listener_of(place))
    is_call = chain.expects_asks and bool(caller) and caller != callee
    service = callee or network.stub_at(port)
    if is_call and service and chain.fails(Ask(process.name, "connection", service, "", ("is refused",))):
        raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    network.connect(process.name, own, place, port)
    if is_call and callee:
        _CallRelay(process, own, callee)


class _CallRelay:
    """Steps in between a socket and the agent that it has just connected to."""

    def __init__(self, process: VirtualProcess, own: socket.socket, callee: str) -> None:
        network, ends = process.case.network, process.case.network.ends_of(own)
        assert ends
        self._scheduler, self._server = process.scheduler, socket.socket(fileno=os.dup(own.fileno()))
        self._client = network.pair_with(process.name, own, ends)
        self._server.setblocking(False)
        network.relayed += [self._client, self._server]
        self._for_client, self._for_server = bytearray(), bytearray()
        self._is_closing = False
        self._calls = AgentCalls(process.case.chain, process.name, callee, self)
        self._scheduler.chores.append(self._carry)

    def to_client(self, data: bytes) -> None:
        if not self._is_closing:
            self._for_client += data

    def to_server(self, data: bytes) -> None:
        if not self._is_closing:
            self._for_server += data

    def break_off(self) -> None:
        self._is_closing = True

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self._scheduler.clock.later(seconds, action)

    def _carry(self) -> None:
        has_client_ended = _pour(self._client, self._calls.from_client)
        send_now(self._server, self._for_server)
        has_server_ended = _pour(self._server, self._calls.from_server)
        send_now(self._client, self._for_client)
        if has_client_ended and not self._for_server:
            with suppress(OSError):
                self._server.shutdown(socket.SHUT_WR)
        is_over = has_client_ended if self._calls.keeps_client_waiting else has_server_ended
        if (is_over or self._is_closing) and not self._for_client:
            self._scheduler.chores.remove(self._carry)
            self._client.close()
            self._server.close()
            self._calls.has_ended()


def _pour(source: socket.socket, take: Callable[[bytes], None]) -> bool:
    """Returns whether the source has ended."""
    while data := receive_now(source):
        take(data)
    return data is not None
