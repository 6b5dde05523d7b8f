"""Optional parts that live as long as one case does."""

from typing import Protocol

from ..backends.base import CaseSetup
from ..contract import BackendName, Contract


class Part(Protocol):
    def prepare(self, setup: CaseSetup) -> CaseSetup:
        """Start, before the world opens, and say what it has to know."""

    def check(self) -> None:
        """Called throughout every wait. Raises to end the case."""

    def activity(self) -> object:
        """Changes whenever the part is at work, so that the fleet does not count as settled."""

    def close(self) -> None: ...


def parts_for(contract: Contract, backend: BackendName) -> list[Part]:
    return []
