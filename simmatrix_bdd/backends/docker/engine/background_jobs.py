"""Runs calls to the engine that no case has to wait for, such as removing containers."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ...background import submit

_MOST_WAITING = 3


class BackgroundJobs:
    """They are done one after another. One that fails is raised by a later `add`, or by `close`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "simmatrix-background_jobs")
        self._waiting: deque[Future[object]] = deque()

    def add(self, chore: Callable[[], object]) -> None:
        self._waiting.append(submit(self._thread, chore))
        while self._waiting and (len(self._waiting) > _MOST_WAITING or self._waiting[0].done()):
            self._waiting.popleft().result()

    def finish(self) -> None:
        while self._waiting:
            self._waiting.popleft().result()

    def close(self) -> None:
        with self._thread:
            self.finish()
