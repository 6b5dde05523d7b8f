"""Keeps brokers and warm interpreters from one case to the next, for both real backends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from ...bus.nats.real.cluster import Cluster
from ...contract import Contract
from ...contract.keys.stores import Store
from ...errors import CannotTell
from ...network.authority import Authority
from ...network.relay_thread import RelayThread
from ..cleanup import RunFolder
from ..redis_servers import RedisServer, RedisServers
from ..releases import Releases
from .warm.starts import is_switched_on, make_warm_folder

_MOST_KEPT_BROKERS = 8
"""More would burden the small cases that follow, since every subscription is told to all."""


class RealBackend(ABC):
    name: ClassVar[str]
    shared_warm_folder: ClassVar[Path | None] = None
    """Set in the workers of `simmatrix run`."""
    run: RunFolder
    authority: Authority
    releases: Releases

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.versions: dict[str, str] = {}
        self.problems: list[str] = []
        """What broke on another thread."""
        self._is_warm = is_switched_on()
        self._idle: list[tuple[Cluster, ExitStack]] = []

    @abstractmethod
    def make_cluster(self, relay_thread: RelayThread, undo: ExitStack) -> Cluster:
        """With no broker yet. What removes each goes on `undo`."""

    @cached_property
    def warm_folder(self) -> Path | None:
        return (self.shared_warm_folder or make_warm_folder(self.run)) if self._is_warm else None

    @cached_property
    def redis(self) -> RedisServers:
        return RedisServers(self.run, self.start_redis)

    def start_redis(self, store: Store) -> RedisServer | None:
        """`None` for a server on this machine."""
        return None

    @contextmanager
    def lending_cluster(self) -> Iterator[Cluster]:
        """Core NATS brokers keep nothing once their clients are gone, so the next case can have them."""
        cluster, undo = self._clean_cluster() or self._new_cluster()
        try:
            yield cluster
        finally:
            if self._can_keep(cluster):
                self._idle.append((cluster, undo))
            else:
                undo.close()

    def _can_keep(self, cluster: Cluster) -> bool:
        if self.contract.bus.jetstream or len(cluster.brokers) > _MOST_KEPT_BROKERS:
            return False
        try:
            cluster.mend_cuts()
        except CannotTell:
            return False
        return True

    def _clean_cluster(self) -> tuple[Cluster, ExitStack] | None:
        while self._idle:
            if self._idle[-1][0].has_forgotten_its_clients():
                return self._idle.pop()
            self._idle.pop()[1].close()
        return None

    def _new_cluster(self) -> tuple[Cluster, ExitStack]:
        undo = ExitStack()
        relay_thread = undo.enter_context(closing(RelayThread(self.problems.append)))
        return self.make_cluster(relay_thread, undo), undo

    def remove_idle_clusters(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def close(self) -> None:
        self.run.close()
