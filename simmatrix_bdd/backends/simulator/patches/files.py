"""Files that instances share: opening one is a step, and its lock is waited for. Importing this registers that."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..processes.steps import take_step
from ..processes.turn_state import waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor

_flock = fcntl.flock


def note_opening(process: VirtualProcess, file: object, mode: str) -> None:
    """Only the case's own files count. What a library opens once for a run would shift the numbers."""
    if process.case.chain.takes_steps and isinstance(file, str | os.PathLike):
        path = Path(os.fsdecode(file)).resolve()
        if path.is_relative_to(process.case.folder):
            take_step(process, "file", str(path), writes=not set(mode).isdisjoint("wax+"), detail=path.name)


def _lock(actor: Actor, process: VirtualProcess, original: Any, file: Any, operation: int, *range_: int) -> None:
    """The locks of `lockf` belong to a process, which all instances are one of. So they are taken with `flock` too."""
    descriptor, holders = file if isinstance(file, int) else file.fileno(), process.case.lock_holders

    def attempt() -> bool:
        with suppress(BlockingIOError):
            _flock(descriptor, operation | fcntl.LOCK_NB)
            return True
        return False

    if operation & (fcntl.LOCK_NB | fcntl.LOCK_UN):
        _flock(descriptor, operation)
    else:
        actor.wait_for(attempt, polls=True)
    holders[descriptor] = process.identity, os.fstat(descriptor).st_ino


waiting_substitute(fcntl, "flock")(_lock)
waiting_substitute(fcntl, "lockf")(_lock)


def release_locks(process: VirtualProcess) -> None:
    """Of one that has ended. A descriptor may have been closed since, and its number given to another file."""
    for descriptor, (holder, inode) in process.case.lock_holders.items():
        with suppress(OSError):
            if holder is process.identity and os.fstat(descriptor).st_ino == inode:
                _flock(descriptor, fcntl.LOCK_UN)
