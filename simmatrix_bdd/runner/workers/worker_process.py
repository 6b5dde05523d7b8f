"""Starts and controls one worker, from the parent's side."""

import math
import time
from contextlib import suppress
from pathlib import Path

from ...backends.real.warm.starts import SWITCH
from ..settings import Settings
from .admission import Phase
from .child import Child
from .chunks import Chunk
from .gauge import Span
from .nursery import Nursery

_CHUNK_SECONDS, _LARGEST_CHUNK = 2.0, 100
_MODULE = f"{__package__}.worker"


def nursery_for(settings: Settings) -> Nursery:
    return Nursery(_MODULE, _variables(settings))


def _variables(settings: Settings) -> dict[str, str]:
    return {"PYTHONHASHSEED": str(settings.seed % 2**32)} | ({SWITCH: "no"} if settings.is_cold else {})


class WorkerProcess(Child):
    def __init__(self, settings: Settings, nursery: Nursery | None) -> None:
        super().__init__(_MODULE, _variables(settings), nursery, has_terminal=settings.has_terminal)
        self.channel.send(settings)
        self.ready = False
        self.chunk: Chunk | None = None
        """What it has not reported yet."""
        self.running: int | None = None
        self._given, self._given_at = 0, 0.0
        self.phase = Phase.COMPUTING
        self.wants: str | None = None
        """While it is held: what it has said, `idle` or `starting`."""
        self.held_since = 0.0
        self.real_time: list[Span] = []
        """When its scenario's fleets could be starved. A start that went well is not among them."""

    def next_size(self) -> int:
        """About two seconds of work: cheap rows come in bulk, and slow ones singly, so that workers end together."""
        pace = self._given / max(time.monotonic() - self._given_at, 1e-3)
        return max(1, min(_LARGEST_CHUNK, 4 * self._given, int(pace * _CHUNK_SECONDS)))

    def give(self, chunk: Chunk | None) -> None:
        self.ready, self.chunk = True, chunk
        self._given, self._given_at = len(chunk.places) if chunk else 0, time.monotonic()
        self._answer(chunk, Phase.COMPUTING)

    def hold(self, wants: str) -> None:
        self.phase, self.wants, self.held_since = Phase.HELD, wants, time.monotonic()
        self._end_span()

    def let_start(self, warm_folder: Path) -> None:
        self.real_time.append((time.monotonic(), math.inf))
        self._answer(warm_folder, Phase.STARTING)

    def note_fleet_up(self) -> None:
        self.phase, self.real_time[-1] = Phase.WAITING, (time.monotonic(), math.inf)

    def seconds_up(self) -> float:
        """Since its latest fleet got ready."""
        return time.monotonic() - self.real_time[-1][0] if self.phase is Phase.WAITING and self.real_time else 0.0

    def _end_span(self) -> None:
        self.real_time = [(began, min(ended, time.monotonic())) for began, ended in self.real_time]

    def _answer(self, content: object, phase: Phase) -> None:
        self.phase, self.wants = phase, None
        with suppress(ConnectionError):  # its death shows at the next read
            self.channel.send(content)
