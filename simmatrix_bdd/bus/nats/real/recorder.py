"""Carries what other threads observe to the thread that runs the case, so the history changes only between looks."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from ....errors import CannotTell
from ....history.entries import Exchange, Injection, SeenMessage
from ....history.record import History
from ..protocol import words


class Recorder:
    def __init__(self, history: History) -> None:
        self.began = time.monotonic()
        self.news = threading.Event()
        self.failure: CannotTell | None = None
        self.pulls: dict[tuple[str, str], str] = {}
        """For an instance and a "stream.consumer": the inbox of its latest request for messages."""
        self._history = history
        self._waiting: deque[Callable[[], object]] = deque()

    def now(self) -> float:
        return time.monotonic() - self.began

    def published(self, message: SeenMessage) -> None:
        self._note_pull(message)
        self._queue(partial(self._history.record_published, message))

    def intercepted(self, message: SeenMessage) -> int:
        """Returns the id that it will have."""
        number = self._history.new_id()
        self._queue(partial(self._history.record_intercepted, message, number))
        return number

    def passed_on(self, message: SeenMessage, intercepted: int, injected: Injection | None) -> None:
        self._note_pull(message)
        self._queue(partial(self._history.record_passed_on, message, intercepted, injected))

    def delivered(self, message: SeenMessage, cause: int | None = None) -> None:
        self._queue(partial(self._history.record_delivery, message, cause))

    def called(self, seen: SeenMessage, exchange: Exchange) -> None:
        self._queue(partial(self._history.record_call, seen, exchange))

    def _note_pull(self, message: SeenMessage) -> None:
        if consumer := words.pulled_consumer(message.subject):
            self.pulls[message.instance, consumer] = message.reply

    def _queue(self, recording: Callable[[], object]) -> None:
        self._waiting.append(recording)
        self.news.set()

    def fail(self, text: str) -> None:
        self.failure = self.failure or CannotTell(text)
        self.news.set()

    def flush(self) -> None:
        for _ in range(len(self._waiting)):
            self._waiting.popleft()()
        if self.failure:
            raise self.failure
