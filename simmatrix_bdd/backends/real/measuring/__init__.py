"""Lets coverage.py measure agents as processes. A case ends by killing them, so they are asked to save first."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from .startup.sitecustomize import FOLDER, LOCK, REQUEST

_PATIENCE = 10.0


def is_measured() -> bool:
    """coverage.py sets one of these for the processes that it should follow."""
    return any(os.environ.get(name) for name in ("COVERAGE_PROCESS_CONFIG", "COVERAGE_PROCESS_START"))


def measuring_variables(folder: Path, python_path: str) -> dict[str, str]:
    if not is_measured():
        return {}
    return {FOLDER: str(folder), "PYTHONPATH": f"{Path(__file__).parent / 'startup'}{os.pathsep}{python_path}"}


def await_saving(folder: Path) -> None:
    """Each agent holds the lock until it has saved, or has ended."""
    with suppress(FileNotFoundError), (folder / LOCK).open("rb") as lock:
        (folder / REQUEST).touch()
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.01)
