"""The Redis of one case."""

from collections.abc import Callable
from typing import NamedTuple

from ...contract.keys.stores import Store
from ...history.tables import Table
from ...network.conversation import Line
from ..locations import redis_at
from ..rows import RowsDatabase
from .client import Client
from .conversation import Edge, RedisConversation
from .simulated import SimulatedConversation, Waiters
from .table import read_keys
from .virtual_time import VirtualTime


class VirtualClock(NamedTuple):
    wall_ns: Callable[[], int]
    doubts: list[str]
    """The history's, for what cannot follow this clock."""


class RedisDatabase(RowsDatabase):
    def __init__(self, store: Store, client: Client, timeout: float, clock: VirtualClock | None = None) -> None:
        """Its `setup` has run."""
        super().__init__(store, redis_at(f"127.0.0.1:{client.port}"), self._keys, timeout)
        self._client, self._writes, self._waiters = client, client.writes, Waiters()
        self._time = VirtualTime(client, *clock) if clock else None
        if self._time and store.keys.setup:
            self._time.sweep()

    def _keys(self) -> Table:
        if self._time:
            self._time.catch_up()
        return read_keys(self._client)

    def conversation(self, line: Line, edge: Edge) -> RedisConversation:
        if self._time:
            return SimulatedConversation(line, edge, self._time, self._waiters)
        return RedisConversation(line, edge, self._writes)
