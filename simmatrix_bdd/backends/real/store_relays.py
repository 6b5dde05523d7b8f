"""A loopback port for each instance and each store that is a server. The store's conversation sees all that passes."""

import asyncio
import socket
import time
from collections.abc import Callable, Mapping
from functools import partial

from ...network.conversation import converse
from ...network.relay_thread import RelayThread, Stream
from ...rule_chain import RuleChain
from ...stores.locations import Location
from ...stores.server_store import Caller, ServerStore, note_unseen, watches_stores

_BETWEEN_CHECKS = 0.05


class StoreRelays:
    def __init__(
        self, servers: Mapping[str, ServerStore], relay_thread: RelayThread, caller: Callable[[str, str], Caller]
    ) -> None:
        """`caller` takes the names of an instance and of a store."""
        self.servers = servers
        self._relay_thread, self._caller = relay_thread, caller
        self._ports: dict[str, dict[str, int]] = {}
        self._next_check = 0.0

    def look_for_bypasses(self, chain: RuleChain) -> None:
        if not watches_stores(chain) or time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _BETWEEN_CHECKS
        for name, server in self.servers.items():
            what = f"something connects to the store {name} past its relay"
            advice = f". Give each agent db.{name}.url, or db.{name}.host and db.{name}.port"
            if server.is_bypassed() and (error := note_unseen(chain, what, advice)):
                raise error

    def ports_of(self, instance: str) -> dict[str, int]:
        """By store. They last over restarts."""
        if instance not in self._ports:
            self._ports[instance] = {name: self._open(instance, server) for name, server in self.servers.items()}
        return self._ports[instance]

    def locations_for(self, instance: str, expose: Callable[[int], str] = "127.0.0.1:{}".format) -> dict[str, Location]:
        """`expose` turns a loopback port into the address at which the instance reaches it."""
        return {name: self.servers[name].location_at(expose(port)) for name, port in self.ports_of(instance).items()}

    def _open(self, instance: str, server: ServerStore) -> int:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio leaves it out for a socket made so
        port: int = listener.getsockname()[1]
        begin = partial(server.converse, self._caller(instance, server.name))
        self._relay_thread.bridge(listener, partial(_dial, server), partial(converse, begin))
        return port


async def _dial(server: ServerStore) -> Stream:
    if isinstance(address := server.address, str):
        return await asyncio.open_unix_connection(address)
    return await asyncio.open_connection(*address)
