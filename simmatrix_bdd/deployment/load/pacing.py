"""Lets whoever runs many cases side by side say when each may start its fleet on real brokers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar


class Pacer:
    """This one never holds a case back."""

    current: ClassVar["Pacer"]

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Around the making of a case's world, until its agents are ready."""
        yield

    def shared_folder(self) -> Path | None:
        """One that all workers of the run have, and nobody else."""
        return None


Pacer.current = Pacer()
