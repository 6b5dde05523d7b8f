"""An interpreter that has made a worker's imports, and forks a run's workers. None of the project's code is in it.

A run on real brokers has several workers for each core, whose imports would be a third of a short run's work.
"""

import gc
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from ...backends.base import TERMINAL
from ...backends.real.warm.forked import Forked


class Nursery:
    def __init__(self, module: str, variables: Mapping[str, str]) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", __name__, module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env={**os.environ, **variables, TERMINAL: ""},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self, output: int, *arguments: int) -> Forked | None:
        """The module's `main` runs with these descriptors as its arguments. `None` if the nursery has died."""
        line, theirs = socket.socketpair()
        with suppress(OSError, ValueError):
            with theirs:
                socket.send_fds(self._requests, [b"!"], [theirs.fileno(), output, *arguments])
            return Forked(line)
        line.close()
        return None

    def close(self) -> None:
        """Once its workers have ended."""
        self._requests.close()
        self._process.wait()


def _serve(requests: socket.socket) -> list[int]:
    """Returns in each worker, with its arguments. A fork in between tells the worker's process id, and its end."""
    while descriptors := socket.recv_fds(requests, 1, 8)[1]:
        if os.fork():
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        requests.close()
        line, output, *arguments = descriptors
        if worker := os.fork():
            _report_on(worker, line, [output, *arguments])
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.close(line)
        return arguments
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _report_on(worker: int, line: int, its_own: list[int]) -> None:
    try:
        for descriptor in its_own:
            os.close(descriptor)
        os.write(line, b"%d\n" % worker)
        os.write(line, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main = import_module(sys.argv[1]).main
    gc.freeze()  # a collection would write to every page, which each fork would then have to copy
    sys.argv[1:] = map(str, _serve(socket.socket(fileno=int(sys.argv[2]))))
    main()
