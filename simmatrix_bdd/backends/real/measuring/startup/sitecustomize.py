"""Runs in an agent's interpreter, after coverage.py has started there. It saves the data when the case asks."""

import fcntl
import os
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

FOLDER, LOCK, REQUEST = "SIMMATRIX_MEASURED", "measured.lock", "measured.request"


def _save_on_request(measurement: Any, folder: Path, lock: int) -> None:
    while not (folder / REQUEST).exists():
        time.sleep(0.02)
    measurement.save()
    fcntl.flock(lock, fcntl.LOCK_UN)


def _begin() -> None:
    coverage = sys.modules.get("coverage")
    if measurement := coverage and coverage.Coverage.current():
        folder = Path(os.environ[FOLDER])
        lock = os.open(folder / LOCK, os.O_CREAT | os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        threading.Thread(target=_save_on_request, args=(measurement, folder, lock), daemon=True).start()


def _run_the_one_that_this_hides() -> None:
    sys.path.remove(str(Path(__file__).parent))
    own = sys.modules.pop(__name__)
    with suppress(ModuleNotFoundError):
        import_module(__name__)
    sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    _begin()
    _run_the_one_that_this_hides()
