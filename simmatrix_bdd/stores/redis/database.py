"""The Redis of one case: as the harness reads it, and as instances reach it."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...contract.keys.stores import Store
from ...history.tables import Table
from ...network.conversation import Line
from ..base import CaseDatabase
from ..locations import redis_at
from ..rows import RowsDatabase
from ..server_store import Caller, ServerStore
from .client import Client
from .conversation import RedisConversation
from .simulated import SimulatedConversation, Waiters
from .table import COLUMNS, Row, read_keys
from .virtual_time import VirtualTime


class VirtualClock(NamedTuple):
    wall_ns: Callable[[], int]
    doubts: list[str]
    """The history's, for what cannot follow this clock."""


class RedisDatabase(RowsDatabase):
    def __init__(self, store: Store, client: Client, timeout: float, clock: VirtualClock | None = None) -> None:
        """Its `setup` has run."""
        super().__init__(store, redis_at(f"127.0.0.1:{client.port}"), self._table, timeout)
        self.client, self.writes = client, client.writes
        self.time = VirtualTime(client, *clock) if clock else None
        self._wall_ns = clock.wall_ns if clock else time.time_ns
        self._deadlines: dict[Row, float] = {}
        """Of the rows of the latest read that have one."""
        self.expired: list[Row] = []
        """As they were last read, unless their keys have come back."""
        if self.time and store.keys.setup:
            self.time.sweep()

    def _table(self) -> Table:
        found = self.time.keys() if self.time else self._keys_on_real_time()
        now, keys = self._wall_ns() / 1e9, {row[0] for row in found}
        overdue = [row for row, deadline in self._deadlines.items() if deadline <= now]
        self.expired = [row for row in (*self.expired, *overdue) if row[0] not in keys]
        self._deadlines = {row: deadline for row, deadline in found.items() if deadline >= 0}
        return Table(COLUMNS, list(found))

    def _keys_on_real_time(self) -> dict[Row, float]:
        now = time.time()
        return {row: now + left / 1000 if left >= 0 else -1 for row, left in read_keys(self.client, "PTTL").items()}

    def expiring_within(self, seconds: float) -> list[Row]:
        """Of the latest read."""
        return [row for row, deadline in self._deadlines.items() if deadline <= self._wall_ns() / 1e9 + seconds]


class RedisStore(ServerStore):
    def __init__(self, name: str, databases: Mapping[str, CaseDatabase]) -> None:
        super().__init__(name, databases)
        database = databases[name]
        assert isinstance(database, RedisDatabase)
        self._writes, self._time, self._waiters = database.writes, database.time, Waiters()

    def converse(self, caller: Caller, line: Line) -> RedisConversation:
        if self._time:
            return SimulatedConversation(line, caller, self.name, self._time, self._waiters)
        return RedisConversation(line, caller, self.name, self._writes)
