"""Follows a process that a warm interpreter has forked."""

import marshal
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

_PATIENCE = 30.0


class Forked:
    """As much of `subprocess.Popen` as a `Child` uses."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._status: int | None = None
        self.pid = int(self._read_line())

    def _read_line(self) -> bytes:
        """Each is sent in one piece."""
        waiting = self._line.recv(32, socket.MSG_PEEK)
        return self._line.recv(waiting.find(b"\n") + 1) if waiting else b""

    def poll(self) -> int | None:
        with suppress(BlockingIOError):
            return self.wait(0)
        return None

    def wait(self, timeout: float | None = None) -> int:
        if self._status is None:
            self._line.settimeout(timeout)
            self._status = int(self._read_line() or -signal.SIGKILL)
            self._line.close()
        return self._status


def fork_from(
    address: Path, command: Sequence[str], words: Sequence[str], variables: Mapping[str, str], output: int
) -> Forked | None:
    """`None` if no interpreter serves there: it is still importing, or has given up."""
    folder = os.open(address.parent, os.O_RDONLY)
    with suppress(OSError, ValueError), ExitStack() as always, ExitStack() as on_failure:
        always.callback(os.close, folder)
        line = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        line.settimeout(_PATIENCE)
        line.connect(f"/proc/self/fd/{folder}/{address.name}")
        socket.send_fds(line, [b"!"], [output])
        line.sendall(marshal.dumps((list(command), list(words), dict(variables))))
        forked = Forked(line)
        on_failure.pop_all()
        return forked
    return None
