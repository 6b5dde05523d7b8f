"""The warm interpreters that all workers of a run share, also those that run a failure again."""

from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from ...backends.cleanup import RunFolder, uninterrupted
from ...backends.real.warm.starts import make_warm_folder


class WarmFolder:
    def __init__(self) -> None:
        self._undo = ExitStack()

    @cached_property
    def path(self) -> Path:
        """Made for the first fleet on real brokers."""
        return make_warm_folder(self._undo.enter_context(closing(RunFolder(catch_signals=False))))

    def close(self) -> None:
        with uninterrupted():
            self._undo.close()
