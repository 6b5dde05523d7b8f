"""Starts the Redis servers of a run. One that a case is done with is emptied for the next, which takes under 1 ms."""

import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from ..contract.keys.stores import Store
from ..errors import CannotTell
from ..history.output.capture import Output
from ..history.output.text import last_output
from ..network.ports import ReservedPort
from ..stores.redis.client import Client
from .cleanup import RunFolder, remove_folder, uninterrupted
from .real.children import Child

PROGRAMS = ("redis-server", "valkey-server")
KEEP_NOTHING = ("--save", "", "--appendonly", "no")
_PATIENCE = 30


def find_redis(store: Store) -> str:
    if not (found := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        raise CannotTell(
            f"{store.key('redis')} needs redis-server or valkey-server on the PATH: "
            "apt install redis-server, or brew install valkey"
        )
    return found


class RedisServer(Protocol):
    @property
    def port(self) -> int:
        """On this machine's loopback."""

    def how_it_ended(self) -> str | None: ...

    def close(self) -> None: ...


class LocalRedis:
    def __init__(self, store: Store, run_folder: Path) -> None:
        program = find_redis(store)
        self._folder = Path(tempfile.mkdtemp(prefix="redis-", dir=run_folder))
        (self._folder / "logs").mkdir()
        self._port = ReservedPort()
        self.port = self._port.number
        self._child, self._output = Child("redis", self._folder / "logs"), Output()
        command = [program, "--bind", "127.0.0.1", "--port", str(self.port), *KEEP_NOTHING]
        try:
            self._child.start(command, self._folder, os.environ, self._output)
        except CannotTell:
            self.close()
            raise

    def how_it_ended(self) -> str | None:
        if (status := self._child.status()) is None:
            return None
        self._child.catch_up()
        return f"exited with status {status}. {last_output(self._output.text())}"

    def close(self) -> None:
        self._child.close()
        self._port.close()
        remove_folder(self._folder)


class LentRedis:
    """A server that answers, with the harness's connection to it."""

    def __init__(self, store: Store, start: Callable[[Store], RedisServer]) -> None:
        self._key = store.key("redis")
        with ExitStack() as made:
            with uninterrupted():
                self._server = made.enter_context(closing(start(store)))
            self.client = made.enter_context(closing(self._connect()))
            self.undo = made.pop_all()

    def _connect(self) -> Client:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            self.check_alive()
            with suppress(OSError):
                return Client(self._key, self._server.port)
            time.sleep(0.002)
        raise CannotTell(f"{self._key}: the server did not answer within {_PATIENCE}s")

    def check_alive(self) -> None:
        if ending := self._server.how_it_ended():
            raise CannotTell(f"{self._key}: the server {ending}")


class RedisServers:
    """Cases that are open at once, as a trial and its undisturbed runs are, each have a server to themselves."""

    def __init__(self, run: RunFolder, start: Callable[[Store], RedisServer | None] = lambda _: None) -> None:
        """What `start` makes takes the place of a server on this machine."""
        self._start = lambda store: start(store) or LocalRedis(store, run.folder)
        self._idle: dict[str, list[LentRedis]] = defaultdict(list)
        self._undo = run.undo.enter_context(ExitStack())

    @contextmanager
    def lending(self, store: Store) -> Iterator[LentRedis]:
        idle = self._idle[store.name]
        while idle and not idle[-1].client.wipe():
            idle.pop().undo.close()
        lent = idle.pop() if idle else self._new(store)
        try:
            yield lent
        finally:
            idle.append(lent)

    def _new(self, store: Store) -> LentRedis:
        lent = LentRedis(store, self._start)
        self._undo.push(lent.undo)
        return lent
