"""Stores that the fleet writes to, and that the skeleton does not name."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...bus.nats.protocol import words
from ...contract import Contract
from ...history.entries import Message
from ...stores import Stores

_SQLITE = b"SQLite format 3\0"


def _is_sqlite(file: Path) -> bool:
    try:
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as stream:
            return stream.read(len(_SQLITE)) == _SQLITE
    except OSError:
        return False


def stray_stores(contract: Contract, stores: Stores, case_dir: Path | None, sent: Iterable[Message]) -> dict[str, Any]:
    """As entries of `databases`: other SQLite files under the case's folder, and buckets that got a value."""
    found: list[tuple[str, dict[str, str]]] = []
    if case_dir:
        known = {Path(database.path) for database in stores.databases.values()}
        # Closing a file drops this process's locks on it, so those that it has open as databases are not touched.
        others = [
            file for file in sorted(case_dir.rglob("*")) if Path(re.sub(r"-(wal|shm)$", "", str(file))) not in known
        ]
        found += [(file.stem, {"file": str(file.relative_to(case_dir))}) for file in others if _is_sqlite(file)]
    buckets = {name for message in sent if (name := words.bucket_written(message.subject))}
    found += [(name, {"kv": name}) for name in sorted(buckets - {s.keys.kv for s in contract.stores.values()})]
    taken = {"main", "none", "records", "entities", "evidence", *contract.stores}
    taken |= {name for store in contract.stores.values() for name in store.query_names}
    entries: dict[str, Any] = {}
    for stem, keys in found:
        name = re.sub(r"[^\w-]", "_", stem)
        while name in taken or name in entries:
            name += "_"
        entries[name] = keys
    return entries


def files_beside(contract: Contract) -> dict[Path, int]:
    """When each file was last written, in the contract's folder and one level down. Relative paths lead there."""
    times = {}
    for file in (*contract.folder.glob("*"), *contract.folder.glob("*/*")):
        try:
            times[file] = file.stat().st_mtime_ns
        except OSError:
            continue
    return times


def shared_databases(contract: Contract, before: dict[Path, int]) -> list[str]:
    """SQLite files there that were written since."""
    written = [file for file, time in files_beside(contract).items() if before.get(file) != time]
    files = {file.with_name(file.name.removesuffix("-wal")) for file in written}
    return [str(file.relative_to(contract.folder)) for file in sorted(files) if _is_sqlite(file)]
