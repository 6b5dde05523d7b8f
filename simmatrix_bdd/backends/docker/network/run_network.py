"""Creates a run's network, and forwards ports between it and this machine's loopback through the relay."""

import asyncio
import itertools
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from docker import APIClient

from ....network.relay_thread import RelayThread
from ..engine.client import Json, trying
from .relay import Relay
from .relay_image import relay_image
from .tunnel import Channel

_EVERYWHERE = "0.0.0.0"
"""In the relay's container, which is on this network only."""
_DIAL_PATIENCE = 5.0
_SPARE_PORTS = range(20_000, 32_768)
"""Below those that the relay's system hands out by itself."""


class RunNetwork:
    def __init__(self, api: APIClient, name: str, labels: Json, undo: ExitStack) -> None:
        self.name = name
        self.problems: list[str] = []
        self.routes: dict[str, Callable[[int], int]] = {}
        """By a container's name: the loopback port of this machine that it gets for a fixed port of the relay."""
        self.relay_thread = undo.enter_context(closing(RelayThread(self.problems.append)))
        self._api = api
        self._undo = undo
        self._relay_config = {"Image": relay_image(api), "Labels": labels}
        self.relay = self.make_relay(f"{name}-relay", {"HostConfig": {"NetworkMode": name}})
        undo.callback(self.relay.remove)
        self.relay.start()
        self.relay_address = self._addresses().get(self.relay.name)
        self._fixed_ports: set[int] = set()
        self._spare_ports = itertools.cycle(_SPARE_PORTS)

    def make_relay(self, name: str, place: Json) -> Relay:
        return Relay(self._api, name, place | self._relay_config, self.relay_thread)

    def _addresses(self) -> dict[str, str]:
        """Of the containers that run. One can call before its start has returned, and an address is soon reused."""
        with trying("look at the run's network"):
            members = self._api.inspect_network(self.name)["Containers"].values()
        return {member["Name"]: member["IPv4Address"].partition("/")[0] for member in members}

    def open_fixed_ports(self, ports: Collection[int]) -> None:
        self._fixed_ports.update(ports)
        for port in ports:
            self._undo.enter_context(self.relay.listening(_EVERYWHERE, port, partial(self._locate, port)))

    def _locate(self, port: int, caller: str) -> int | None:
        for name, address in self._addresses().items():
            if address == caller and (route := self.routes.get(name)):
                return route(port)
        return None

    def spare_port(self) -> int:
        """A port of the relay that nothing else takes while it is closed."""
        return next(port for port in self._spare_ports if port not in self._fixed_ports)

    @contextmanager
    def exposing(self, port: int, at: int = 0) -> Iterator[str]:
        """Yields the `host:port` at which containers reach that port of this machine's loopback."""
        with self.relay.listening(_EVERYWHERE, at, lambda _: port) as inside:
            yield f"{self.relay_address}:{inside}"

    @contextmanager
    def reaching(self, container: Callable[[], str], port: int) -> Iterator[int]:
        """Yields a loopback port of this machine that leads to that port of the container with that name."""

        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError, asyncio.CancelledError):
                channel = await self._dial(container(), port)
                await channel.join(reader, writer)

        async def stop() -> None:
            server.close()

        server = self.relay_thread.call(asyncio.start_server(accept, "127.0.0.1", 0))
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            self.relay_thread.call(stop())

    def answers(self, container: str, port: int) -> bool:
        async def knock() -> None:
            channel = await self._dial(container, port)
            channel.close()

        try:
            self.relay_thread.call(knock())
        except OSError:
            return False
        return True

    async def _dial(self, container: str, port: int) -> Channel:
        addresses = await asyncio.to_thread(self._addresses)
        if container not in addresses:
            raise ConnectionRefusedError(f"{container} is not running")
        return await asyncio.wait_for(self.relay.dial(addresses[container], port), _DIAL_PATIENCE)
