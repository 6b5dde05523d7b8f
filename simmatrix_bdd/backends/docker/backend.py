"""The docker backend. It opens each case in the Compose project of the run."""

from ...contract import Contract
from ..base import CaseSetup
from .compose.run import ComposeRun
from .engine.prefetch import Prefetcher
from .world import DockerWorld


class DockerBackend(ComposeRun):
    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self._prefetcher = Prefetcher(self)

    def open(self, setup: CaseSetup) -> DockerWorld:
        return DockerWorld(self, self._prefetcher, setup)
