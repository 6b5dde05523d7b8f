"""Saving and opening checkpoints, safely beside other runs that do the same.

A checkpoint is a folder with a manifest and the state folder that it names. Saving writes a new state folder and
then renames the new manifest over the old one: that rename is the one moment at which the checkpoint changes.
Whoever writes or reads a state folder holds a shared lock on it, and one that is neither named nor locked is removed.
"""

import fcntl
import os
import re
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from ..contract import Contract, did_you_mean
from ..contract.saved_files import stored_path
from ..errors import CannotTell
from ..fleet.simfleet import SimFleet
from .fingerprints import differences, fingerprints
from .manifest import MANIFEST, STATE, CheckpointManifest, read_manifest
from .schema import files_of, schema_of


def save_checkpoint(fleet: SimFleet, name: str) -> None:
    folder = stored_path(fleet.contract, "checkpoints", name)
    schema_of(fleet.contract)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as writing:
            with _locked(folder, fcntl.LOCK_EX):
                _require_ours(folder)
                state = folder / f"state-{secrets.token_hex(8)}"
                state.mkdir()
                writing.callback(_sweep, folder)
                writing.enter_context(_locked(state, fcntl.LOCK_SH))
            _write_state(fleet, state)
            with _locked(folder, fcntl.LOCK_EX) as descriptor:
                (state / MANIFEST).replace(folder / MANIFEST)
                os.fsync(descriptor)
    except (OSError, sqlite3.Error) as error:
        raise CannotTell(f'the checkpoint "{name}" cannot be saved: {error}') from None


@contextmanager
def open_checkpoint(contract: Contract, name: str) -> Iterator[Path]:
    """A checked folder for `SimFleet(restore=...)`. It stays as it is until the block ends, even if saved again."""
    folder = stored_path(contract, "checkpoints", name)
    database, definitions = schema_of(contract)
    if not (folder / MANIFEST).exists():
        others = sorted(file.parent.name for file in folder.parent.glob(f"*/{MANIFEST}"))
        hint = did_you_mean(name, others) if others else "a scenario has to save it first"
        raise CannotTell(f'there is no checkpoint "{name}" (no {folder / MANIFEST}); {hint}')
    with ExitStack() as reading:
        try:
            with _locked(folder, fcntl.LOCK_SH):
                manifest = read_manifest(folder)
                state = folder / manifest.state
                reading.enter_context(_locked(state, fcntl.LOCK_SH))
            damage = list(differences(manifest.files, fingerprints(state / "files")))
        except OSError as error:
            damage = [str(error)]
        if damage:
            raise CannotTell(f'the checkpoint "{name}" is damaged: {"; ".join(damage[:5])}')
        saved, now = (
            manifest.definitions | {"database.file": manifest.database},
            definitions | {"database.file": database},
        )
        if changes := list(differences(saved, now)):
            raise CannotTell(f'the checkpoint "{name}" is of another schema; save it again. {"; ".join(changes[:5])}')
        yield state


def _write_state(fleet: SimFleet, state: Path) -> None:
    fleet.world.save(state)
    database, definitions = schema_of(fleet.contract)
    for file in files_of(fleet.contract).values():
        with closing(sqlite3.connect(state / "files" / file)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # processes that switch a restored file themselves race
    manifest = CheckpointManifest(
        product_version=version("simmatrix-bdd"),
        saved_at=datetime.now(UTC),
        backend=fleet.backend,
        state=state.name,
        database=database,
        definitions=definitions,
        files=fingerprints(state / "files"),
    )
    (state / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for path in (*state.rglob("*"), state):
        if not path.is_symlink():
            with _opened(path) as descriptor:
                os.fsync(descriptor)


def _require_ours(folder: Path) -> None:
    """A folder without a manifest is ours if it holds only what an interrupted first save leaves."""
    if (folder / MANIFEST).exists():
        try:
            read_manifest(folder)
        except CannotTell as error:
            raise CannotTell(f"nothing was overwritten; remove the folder to save under this name: {error}") from None
    elif not all(re.fullmatch(STATE, path.name) for path in folder.iterdir()):
        raise CannotTell(f"{folder} is not a checkpoint, so nothing was saved there")


def _sweep(folder: Path) -> None:
    with _locked(folder, fcntl.LOCK_EX):
        current = read_manifest(folder).state if (folder / MANIFEST).exists() else None
        for path in folder.iterdir():
            if re.fullmatch(STATE, path.name) and path.name != current:
                with suppress(OSError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(path)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[int]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, how)
        yield descriptor
