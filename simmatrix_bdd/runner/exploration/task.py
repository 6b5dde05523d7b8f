"""What an exploration was asked to do, and each worker's share of that."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...contract import BackendName


@dataclass(frozen=True)
class Task:
    contract: str
    is_contract_named: bool
    backend: BackendName
    seed: int
    runs: int | None
    seconds: float | None
    out: Path
    worker: int = 0

    def shares(self, jobs: int) -> list["Task"]:
        if self.runs is None:
            return [replace(self, worker=number) for number in range(jobs)]
        sizes = [len(range(number, self.runs, jobs)) for number in range(jobs)]
        return [replace(self, worker=number, runs=size) for number, size in enumerate(sizes) if size]
