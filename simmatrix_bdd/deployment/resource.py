"""What a case owns, other than its database, agents and brokers."""

from typing import Protocol


class Resource(Protocol):
    def check(self) -> None:
        """Called throughout every wait. Raises to end the case."""

    def activity(self) -> object:
        """Changes whenever it is at work, so that the fleet does not count as settled."""

    def close(self) -> None: ...
