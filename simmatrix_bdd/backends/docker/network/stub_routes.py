"""Lets containers reach the stubs. The port of a stub that is down is closed, so a call is refused."""

from contextlib import ExitStack

from ....stubs import Stubs
from .run_network import RunNetwork


class StubRoutes:
    def __init__(self, network: RunNetwork, stubs: Stubs | None) -> None:
        self._network, self._stubs = network, stubs
        self._inside: dict[tuple[str, int], int] = {}
        """The relay's port, by a stub's name and its port on this machine."""
        self._open: dict[int, ExitStack] = {}
        if stubs:
            stubs.watchers.append(self._follow)

    def places_for(self, instance: str) -> dict[str, str]:
        """The `host:port` of each stub."""
        ports = self._stubs.ports_of(instance) if self._stubs else {}
        for way in ports.items():
            if way not in self._inside:
                self._inside[way] = self._network.spare_port()
        self._follow()
        return {name: f"{self._network.relay_address}:{self._inside[name, ports[name]]}" for name in ports}

    def _follow(self) -> None:
        for (_, port), inside in self._inside.items():
            is_down = self._stubs and self._stubs.is_shut(port)
            if is_down and inside in self._open:
                self._open.pop(inside).close()
            elif not is_down and inside not in self._open:
                self._open[inside] = ExitStack()
                self._open[inside].enter_context(self._network.exposing(port, inside))

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
