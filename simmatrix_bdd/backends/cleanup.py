"""Records what a run owns, so that it can be removed even after the run was killed.

A run has a folder under the temporary directory and holds a lock on it for as long as it lives. The kernel drops
the lock however the run ends, so a folder whose lock can be taken belongs to a dead run, and no other folder does.
The folder leads to all the rest: it lists the run's process groups and names its Docker engine.
"""

import atexit
import fcntl
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import CannotTell
from .real.children import kill_recorded, kill_strays

_PREFIX = "simmatrix-run-"
_ENDING = (signal.SIGTERM, signal.SIGHUP)
ENGINE_FILE = "docker-engine"


class RunFolder:
    def __init__(self, *, catch_signals: bool = True) -> None:
        if catch_signals:
            interrupt_on_termination()
        for folder in dead_runs():
            with suppress(CannotTell):  # its engine may be down, which is no reason to stop this run
                remove_run(folder)
        self.undo = ExitStack()
        """What to close, last first, before the rest is removed by force."""
        self._owner = os.getpid()
        with uninterrupted():
            self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            self.id = run_id(self.folder)
            self._lock = (self.folder / "locking").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            (self.folder / "locking").rename(self.folder / "lock")
            atexit.register(self.close)

    def close(self) -> None:
        if self._lock.closed or self._owner != os.getpid():
            return
        with uninterrupted(), self._lock:
            atexit.unregister(self.close)
            try:
                self.undo.close()
            finally:
                remove_run(self.folder)


def run_id(folder: Path) -> str:
    """Fit for the name of a Compose project, a container or a volume."""
    return "simmatrix-" + folder.name.removeprefix(_PREFIX).replace("_", "-") + "r"


def dead_runs() -> Iterator[Path]:
    """The folders of this user's dead runs. Each is locked while it is being looked at."""
    for lock in sorted(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock")):
        with ExitStack() as stack:
            try:
                if lock.parent.is_symlink() or lock.parent.stat().st_uid != os.getuid():
                    continue
                fcntl.flock(stack.enter_context(lock.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                continue
            if lock.exists():
                yield lock.parent


def remove_run(folder: Path) -> list[str]:
    """Remove all that a run made, and say what that was."""
    removed = [f"process group {group}" for group in kill_recorded(folder)]
    removed += [f"process {pid}" for pid in kill_strays(folder.resolve())]
    if (engine := folder / ENGINE_FILE).exists():
        from .docker.engine.client import remove_labelled  # the SDK is slow to import, and most runs have no use for it

        removed += remove_labelled(engine.read_text(), run_id(folder))
    remove_folder(folder)
    return [*removed, f"folder {folder}"]


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # an agent made a read-only folder, as Go's module cache does
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def interrupt_on_termination() -> None:
    """By default SIGTERM and SIGHUP end Python with no cleanup at all. Make them what Ctrl-C is."""
    _handle([number for number in _ENDING if signal.getsignal(number) == signal.SIG_DFL], _interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block has ended, so that a teardown is never left half done."""
    caught: list[int] = []
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDING)}
    before = {number: handler for number, handler in handlers.items() if handler is not None}
    _handle(list(before), lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for number, handler in before.items():
            _handle([number], handler)
        if caught:
            signal.raise_signal(caught[0])


def _handle(numbers: list[signal.Signals], handler: Callable[[int, Any], Any] | int | None) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            signal.signal(number, handler)


def _interrupt(number: int, _: object) -> None:
    raise KeyboardInterrupt(signal.Signals(number).name)
