"""Opens the stores that are no SQL databases: buckets, Redis, and those that `start` and `read` describe."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ..bus.nats.buckets import Bucket
from ..bus.nats.jetstream import Ask
from ..bus.nats.real.broker import PATIENCE
from ..contract import Contract
from ..contract.keys.stores import Store
from ..errors import CannotTell
from ..history.output.capture import Output
from ..history.output.text import last_output
from ..history.tables import Table
from ..network.ports import ReservedPort, answers
from ..stores import CaseDatabase
from ..stores.commands import StoreCommands
from ..stores.locations import Location, redis_at, server_at
from ..stores.redis.database import RedisDatabase, VirtualClock
from ..stores.rows import RowsDatabase, printed_rows
from .cleanup import uninterrupted
from .real.children import CASE_VARIABLE, Child, kill_strays
from .redis_servers import RedisServers


class OtherStores:
    def __init__(self, contract: Contract, folder: Path, logs: Path, redis: RedisServers, undo: ExitStack) -> None:
        self._contract = contract
        self._redis = {
            name: undo.enter_context(redis.lending(store))
            for name, store in contract.stores.items()
            if store.keys.redis
        }
        self.servers = {
            name: undo.enter_context(closing(StoreServer(store, folder / f"store-{name}", logs)))
            for name, store in contract.stores.items()
            if store.keys.start
        }

    def open(
        self, case_dir: Path, sql: Mapping[str, CaseDatabase], ask: Ask, clock: VirtualClock | None = None
    ) -> dict[str, CaseDatabase]:
        """Returns once every server listens and is set up. `sql` has the case's other stores."""
        contract = self._contract
        others = {name: store for name, store in contract.stores.items() if not store.speaks_sql}
        known = {name: Location(database.path, database.url) for name, database in sql.items()}
        known |= {name: self.servers[name].location if name in self.servers else Location() for name in others}
        known |= {name: redis_at(f"127.0.0.1:{lent.client.port}") for name, lent in self._redis.items()}
        commands = {name: StoreCommands(contract, store, case_dir, known) for name, store in others.items()}
        for name, server in self.servers.items():
            server.start(commands[name])
        for server in self.servers.values():
            server.await_port(max(PATIENCE, contract.bus.timeout))
        opened: dict[str, CaseDatabase] = {}
        for name, store in others.items():
            commands[name].set_up()
            if store.keys.redis:
                opened[name] = RedisDatabase(store, self._redis[name].client, contract.bus.timeout, clock)
                continue
            fetch = Bucket(store.keys.kv, ask).rows if store.keys.kv else partial(self._read, store, commands[name])
            opened[name] = RowsDatabase(store, known[name], fetch, contract.bus.timeout)
        return opened

    def _read(self, store: Store, commands: StoreCommands) -> Table:
        if not store.keys.read:
            raise CannotTell(f"{store.key()} has no read command")
        try:
            return printed_rows(store, commands.read())
        finally:
            self.check_alive()

    def check_alive(self) -> None:
        for server in self.servers.values():
            server.check_alive()
        for lent in self._redis.values():
            lent.check_alive()


class StoreServer:
    """It runs in an empty folder, since servers load and overwrite what they find in theirs."""

    def __init__(self, store: Store, folder: Path, logs: Path) -> None:
        self._key, self._folder = store.key("start"), folder
        folder.mkdir()
        self._port = ReservedPort()
        self.port = self._port.number
        self.location = server_at(f"127.0.0.1:{self.port}", folder)
        self._child, self._output = Child(self._key, logs), Output()

    def start(self, commands: StoreCommands) -> None:
        variables = commands.environment("start") | {CASE_VARIABLE: str(self._folder)}
        with uninterrupted():
            self._child.start(commands.arguments("start"), self._folder, variables, self._output)

    def await_port(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not answers(self.port):
            self.check_alive()
            if time.monotonic() > deadline:
                raise self._failure(f"did not listen on 127.0.0.1 at {{{{ port }}}} within {seconds:g}s")
            time.sleep(0.005)

    def check_alive(self) -> None:
        if (status := self._child.status()) is not None:
            hint = "" if status else ", and has to stay in the foreground"
            raise self._failure(f"exited with status {status}{hint}")

    def _failure(self, what: str) -> CannotTell:
        self._child.catch_up()
        return CannotTell(f"{self._key} {what}. {last_output(self._output.text())}")

    def close(self) -> None:
        self._child.close()
        kill_strays(self._folder)
        self._port.close()
