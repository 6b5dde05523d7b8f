"""Starts and controls one worker, from the parent's side."""

import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path

from ...backends.real.warm.starts import SWITCH
from ...history.output.text import last_output
from ..settings import Settings
from .admission import Phase
from .chunks import Chunk
from .gauge import Span
from .lifeline import GRACE

_CHUNK_SECONDS, _LARGEST_CHUNK = 2.0, 100


class WorkerProcess:
    def __init__(self, settings: Settings) -> None:
        self.channel, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", f"{__package__}.worker", str(theirs.fileno()), str(lifeline)],
            pass_fds=(theirs.fileno(), lifeline),
            env=os.environ
            | {"PYTHONHASHSEED": str(settings.seed % 2**32)}
            | ({SWITCH: "no"} if settings.is_cold else {}),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C reaches the parent alone, which then ends the workers in order
        )
        theirs.close()
        os.close(lifeline)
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

    def output(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return last_output(os.pread(self._log.fileno(), 20_000, max(0, size - 20_000)).decode(errors="replace"), 25)

    def dismiss(self) -> None:
        self.channel.close()
        if self._lifeline >= 0:
            os.close(self._lifeline)
            self._lifeline = -1

    def await_exit(self) -> None:
        """It has reported all that it had to. A library's thread or exit handler may still keep it from ending."""
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def ending(self) -> str:
        code = self._process.wait()
        return f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    def close(self) -> None:
        self.dismiss()
        self._process.wait()
        self._log.close()
