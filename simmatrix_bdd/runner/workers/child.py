"""A process that works for a run, seen from both sides: how it starts, and how it ends with its parent."""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from behave.exception import ConfigError

from ...backends.base import TERMINAL
from ...contract import ContractError
from ...deployment.backend_pool import close_backends
from ...errors import CannotTell
from ...gc_tuning import freeze_imports
from ...history.output.text import last_output
from .lifeline import GRACE, tie_to
from .nursery import Nursery


class Child:
    def __init__(
        self, module: str, variables: Mapping[str, str], nursery: Nursery | None = None, *, has_terminal: bool = False
    ) -> None:
        """The module has to call `serve`. A `nursery` has to be for the same module and variables."""
        self.channel, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        terminal = [os.dup(sys.stdout.fileno())] if has_terminal else []
        forked = nursery.fork(self._log.fileno(), theirs.fileno(), lifeline) if nursery else None
        self._process = forked or subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno()), str(lifeline)],
            pass_fds=(theirs.fileno(), lifeline, *terminal),
            env={**os.environ, **variables, TERMINAL: "".join(map(str, terminal))},
            stdin=None if has_terminal else subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C reaches the parent alone, which then ends the workers in order
        )
        theirs.close()
        for descriptor in (lifeline, *terminal):
            os.close(descriptor)

    def output(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return last_output(os.pread(self._log.fileno(), 20_000, max(0, size - 20_000)).decode(errors="replace"), 25)

    def dismiss(self) -> None:
        self.channel.close()
        self.interrupt()

    def interrupt(self) -> None:
        """It can still report."""
        if self._lifeline >= 0:
            os.close(self._lifeline)
            self._lifeline = -1

    def await_exit(self) -> None:
        """It has reported all that it had to. A library's thread or exit handler may still keep it from ending."""
        try:
            self._process.wait(GRACE)
        except (subprocess.TimeoutExpired, TimeoutError):
            os.kill(self._process.pid, signal.SIGKILL)

    def ending(self) -> str:
        code = self._process.wait()
        return f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    def close(self) -> None:
        self.dismiss()
        self._process.wait()
        self._log.close()


class Interruption:
    """In the child."""

    has_come = False


def _interrupt(number: int, _: object) -> None:
    if not Interruption.has_come:  # a second one would cut the cleanup short
        Interruption.has_come = True
        raise KeyboardInterrupt


def serve(work: Callable[[Connection], object]) -> None:
    """Says `fatal` when no worker could go on, and `done` once it has cleaned up."""
    channel, lifeline = map(int, sys.argv[1:])
    faulthandler.enable()
    freeze_imports()
    os.set_inheritable(channel, False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), Connection(channel) as parent:
        tie_to(lifeline, GRACE)
        try:
            try:
                work(parent)
            finally:
                stopped, Interruption.has_come = Interruption.has_come, True
                close_backends()
        except (CannotTell, ContractError, ConfigError) as error:
            parent.send(("fatal", str(error)))
        except Exception:
            vars(sys).pop("tracebacklimit", None)
            parent.send(("fatal", traceback.format_exc()))
        else:
            if not stopped:
                parent.send(("done", None))
