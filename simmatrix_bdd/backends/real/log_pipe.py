"""A named pipe for a program's stdout and stderr. It takes no room on disk, and shows whether a writer is left."""

import os
import selectors
import threading
from contextlib import suppress
from pathlib import Path

from ...history.output.capture import Output

_CHUNK = 65536
_READS = 32
"""Enough to empty any pipe. A program that never stops writing must not keep the reader for ever."""


class LogPipe:
    def __init__(self, path: Path, output: Output) -> None:
        os.mkfifo(path, 0o600)
        self._output = output
        self._reader = _open_to_read(path)
        self.writer = os.open(path, os.O_WRONLY)
        """For the program to inherit. The caller closes it."""
        self._ended = False
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, name="simmatrix-output", daemon=True).start()

    def catch_up(self) -> bool:
        """Take in what has been written so far, and say whether more can come."""
        with self._lock, suppress(BlockingIOError):
            for _ in range(_READS):
                if self._ended:
                    break
                data = os.read(self._reader, _CHUNK)
                self._ended = not data
                self._output.write(data)
        return not self._ended

    def _follow(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._reader, selectors.EVENT_READ)
            while self.catch_up():
                selector.select(1)  # not every system reports the end of a named pipe
        os.close(self._reader)


def has_writer(path: Path) -> bool:
    """For a pipe whose reader is gone."""
    try:
        reader = _open_to_read(path)
    except FileNotFoundError:
        return False
    try:
        return bool(os.read(reader, _CHUNK))
    except BlockingIOError:
        return True
    finally:
        os.close(reader)


def _open_to_read(path: Path) -> int:
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)
