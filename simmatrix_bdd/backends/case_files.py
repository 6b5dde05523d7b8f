"""Saves and restores a case's files, in one form for every backend.

`<folder>/files/` is a copy of the case's folder. Each database in it is a single consistent file, without its log.
The agents' HOME is left out, because that is where programs keep their credentials.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from ..contract import Contract
from ..errors import CannotTell
from ..stores import Stores
from .base import private_home

_SIDE_FILES = ("-wal", "-shm", "-journal")


def require_savable(contract: Contract) -> None:
    """Part of a fleet's state would be a state that the fleet was never in."""
    if others := [store.key(store.kind) for store in contract.stores.values() if store.kind != "file"]:
        left_out = ", ".join(others)
        raise CannotTell(f"checkpoints hold SQLite, and no PostgreSQL or other store: they would leave out {left_out}")


def save_case(contract: Contract, case_dir: Path, stores: Stores, folder: Path) -> None:
    """Agents may be running: each database is read through SQLite's backup API."""
    require_savable(contract)
    files = [Path(database.path) for database in stores.databases.values()]
    skipped = {Path(f"{live}{suffix}") for live in files for suffix in ("", *_SIDE_FILES)}
    skipped.add(Path(private_home(case_dir)["HOME"]))

    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if (path := Path(parent, name)) in skipped or _is_special(path)]

    try:
        shutil.copytree(case_dir, folder / "files", symlinks=True, ignore=left_out)
        for live in files:
            saved = folder / "files" / live.relative_to(case_dir)
            saved.parent.mkdir(parents=True, exist_ok=True)
            with (
                closing(sqlite3.connect(f"{live.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(saved)) as copy,
            ):
                source.backup(copy)
    except (OSError, sqlite3.Error) as error:
        raise CannotTell(f"the case's files cannot be saved: {error}") from None


def restore_case(folder: Path, case_dir: Path) -> None:
    """Copy saved files over a fresh case folder, before anything has opened its database."""
    try:
        shutil.copytree(folder / "files", case_dir, symlinks=True, dirs_exist_ok=True, copy_function=_replace)
    except OSError as error:
        raise CannotTell(f"the files saved in {folder} cannot be restored: {error}") from None


def _replace(source: str, target: str) -> None:
    # Truncating an existing file makes ext4 flush the new content when it is closed, which a new file is spared.
    Path(target).unlink(missing_ok=True)
    shutil.copyfile(source, target)
    Path(target).chmod(Path(source).stat().st_mode | 0o600)


def _is_special(path: Path) -> bool:
    return path.is_socket() or path.is_fifo()
