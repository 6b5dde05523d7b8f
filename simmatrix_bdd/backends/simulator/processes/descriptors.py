"""Real file descriptors for an instance's stdout and stderr, made only if it asks for them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import IO

_CHUNK = 1024 * 1024


class Descriptors:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lent: dict[int, int] = {}

    def stand_in_for(self, standard: int) -> int:
        """The descriptor to use in place of 1 or 2. It is a copy, because `os.fdopen` will want to close it."""
        if self._file is None:
            self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        if standard not in self._lent:
            self._lent[standard] = os.dup(self._file.fileno())
        return self._lent[standard]

    def is_output(self, descriptor: int) -> bool:
        return descriptor in (1, 2) or (descriptor in self._lent.values() and self._is_ours(descriptor))

    def written(self) -> Iterator[bytes]:
        """What has come since the last call."""
        if self._file and self._file.tell():
            self._file.seek(0)
            while data := self._file.read(_CHUNK):
                yield data
            self._file.seek(0)
            self._file.truncate()

    def close(self) -> None:
        for descriptor in filter(self._is_ours, set(self._lent.values())):
            os.close(descriptor)
        if self._file:
            self._file.close()
        self._file, self._lent = None, {}

    def _is_ours(self, descriptor: int) -> bool:
        """The agent may have closed it, and its number may have gone to another file."""
        with contextlib.suppress(OSError):
            return self._file is not None and os.path.sameopenfile(descriptor, self._file.fileno())
        return False
