"""Lets support services share the agents' data folder, for example to migrate it.

A migration job mounts the same folder as the agents, which may hold the user's real database. It gets a volume of the
run's instead, and what it leaves there is what each case starts from.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

from ....contract import Contract
from ....errors import CannotTell
from ....stores.base import setting
from .client import Json
from .volume import Volume, recover

SEED_VOLUME = "simmatrix-seed"
Place = tuple[str, PurePosixPath]
"""The type of a mount, and a path that begins with its source."""


def data_places(agents: Iterable[Json], data_dir: str) -> set[Place]:
    """Where the compose files keep what agents have at `data_dir`."""
    places = set()
    for service in agents:
        above = [m for m in service.get("volumes", []) if PurePosixPath(data_dir).is_relative_to(m["target"])]
        if (mount := max(above, key=lambda m: len(m["target"]), default=None)) and mount.get("source"):
            below = PurePosixPath(data_dir).relative_to(mount["target"])
            places.add((mount["type"], PurePosixPath(mount["source"], below)))
    return places


def seed_targets(name: str, service: Json, places: set[Place]) -> Iterator[str]:
    """The paths at which this support service would see one of those places."""
    for mount in service.get("volumes", []):
        source = PurePosixPath(mount.get("source") or "")
        for kind, place in places if mount.get("source") else ():
            if kind == mount["type"] and place.is_relative_to(source):
                yield str(PurePosixPath(mount["target"], place.relative_to(source)))
            elif kind == mount["type"] == "bind" and source.is_relative_to(place) and not mount.get("read_only"):
                raise CannotTell(
                    f'docker.support: "{name}" could write to {source}, in the agents\' real data folder. '
                    f"Mount all of {place}, which a run replaces, or make this mount read-only"
                )


def volume_files(contract: Contract) -> dict[str, str]:
    """The SQLite file of each store that has one in that folder."""
    return {store.name: setting(contract, store, store.file) for store in contract.stores_in_volume}


def fetch_seed(volume: Volume, contract: Contract, folder: Path) -> None:
    """In the form of a saved case. A database that the contract sets up itself takes the place of the services'."""
    volume.copy_to(folder)
    for name, relative in volume_files(contract).items():
        file, keys = folder / "files" / relative, contract.stores[name].keys
        recover(file)
        if keys.schema_file or keys.setup:
            file.unlink(missing_ok=True)
        elif file.exists():
            with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")  # agents that switch it themselves race
