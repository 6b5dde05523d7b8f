"""Copies the case's folder into a named volume, and reads the SQLite files in it.

A file is never opened across the border of a container, where SQLite's locks may not work. It is copied out with its
log, and the copy counts only if none of those files changed meanwhile. That is the state which a crash at that moment
would have left, and SQLite recovers it to the last commit.
"""

import io
import os
import sqlite3
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, suppress
from http import HTTPStatus
from pathlib import Path

from docker import APIClient
from docker.errors import NotFound

from ....errors import CannotTell
from ....history.tables import MissingTable, Table
from ....stores import CaseDatabase
from .client import trying

_SUFFIXES = ("", "-wal", "-journal")
_BURST_TRIES, _BURST_SECONDS = 20, 5.0
Frozen = Callable[[], AbstractContextManager[object]]


class Volume:
    def __init__(self, api: APIClient, keeper: str) -> None:
        """`keeper` is a container that has the volume mounted at /files. It need not run."""
        self._api = api
        self._keeper = keeper

    def fill(self, folder: Path) -> None:
        def for_any_user(entry: tarfile.TarInfo) -> tarfile.TarInfo:
            entry.uid = entry.gid = 0
            entry.mode |= 0o777 if entry.isdir() else 0o666
            return entry

        with tempfile.TemporaryFile() as archive, trying("fill the case's volume"):
            with tarfile.open(fileobj=archive, mode="w") as tar:
                tar.add(folder, "files", filter=for_any_user)
            archive.seek(0)
            self._api.put_archive(self._keeper, "/", archive)

    def stamp(self, name: str) -> str | None:
        """Changes with the file's size and time. The SDK has no call for this request."""
        url = f"{self._api.base_url}/v{self._api.api_version}/containers/{self._keeper}/archive"
        with trying("look at the case's volume"), self._api.head(url, params={"path": f"/files/{name}"}) as answer:
            if answer.status_code == HTTPStatus.NOT_FOUND:
                return None
            answer.raise_for_status()
            return str(answer.headers["X-Docker-Container-Path-Stat"])

    def read(self, name: str) -> bytes | None:
        with trying("read the case's volume"), suppress(NotFound):
            archive = b"".join(self._api.get_archive(self._keeper, f"/files/{name}")[0])
            with suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(archive)) as tar:  # it shrank meanwhile
                members = tar.getmembers()  # none if it was removed meanwhile, as SQLite's log often is
                file = tar.extractfile(members[0]) if members else None
                return file.read() if file else None
        return None

    def copy_to(self, folder: Path) -> None:
        """Makes `folder`/files."""
        with tempfile.TemporaryFile() as archive, trying("read the case's volume"):
            archive.writelines(self._api.get_archive(self._keeper, "/files")[0])
            archive.seek(0)
            try:
                with tarfile.open(fileobj=archive) as tar:
                    tar.extraction_filter = lambda entry, _: entry
                    tar.extractall(folder, _kept_inside(tar, folder.resolve()))
            except tarfile.TarError as error:
                raise CannotTell(f"the case's files cannot be saved: {error}") from None


def _kept_inside(entries: Iterable[tarfile.TarInfo], folder: Path) -> Iterator[tarfile.TarInfo]:
    """As this user's own files. tarfile's `data` filter does that too, but Debian 12's Python lacks it."""
    for entry in entries:
        if entry.isdev():
            continue
        place = folder / entry.name
        target = (place.parent if entry.issym() else folder) / entry.linkname
        if not all(each.resolve().is_relative_to(folder) for each in (place, target)):
            raise tarfile.TarError(f"{entry.name} leads out of the case's folder")
        entry.uid, entry.gid, entry.uname, entry.gname = os.getuid(), os.getgid(), "", ""
        entry.mode = entry.mode & 0o755 | (0o700 if entry.isdir() else 0o600)
        yield entry


class VolumeDatabase:
    """Reads `copy`, a database on this machine, after bringing it up to date with the file `name` in the volume."""

    def __init__(self, volume: Volume, name: str, copy: CaseDatabase, frozen: Frozen) -> None:
        self.path, self.url = copy.path, copy.url
        self._volume = volume
        self._name = name
        self._copy = copy
        self._frozen = frozen
        self._restless = False
        self._held: dict[str, tuple[str | None, bytes | None]] = dict.fromkeys(_SUFFIXES, (None, None))
        self._held[""] = volume.stamp(name), Path(copy.path).read_bytes()

    def _fetch_changes(self) -> bool:
        stamps = {suffix: self._volume.stamp(self._name + suffix) for suffix in _SUFFIXES}
        changed = {suffix: stamp for suffix, stamp in stamps.items() if stamp != self._held[suffix][0]}
        for suffix, stamp in changed.items():
            self._held[suffix] = stamp, self._volume.read(self._name + suffix) if stamp else None
        return bool(changed)

    def _refresh(self) -> None:
        if not self._fetch_changes():
            return
        began, tries = time.monotonic(), 0
        while self._fetch_changes():
            tries += 1
            # Pausing agents upsets their timing, so a burst of writes is waited out. Only a stream is held still.
            if self._restless or (tries > _BURST_TRIES and time.monotonic() - began > _BURST_SECONDS):
                self._restless = True
                with self._frozen():
                    self._fetch_changes()
                break
        self._copy.close()
        for suffix, (_, content) in self._held.items():
            Path(self.path + suffix).unlink(missing_ok=True)
            if content is not None:
                Path(self.path + suffix).write_bytes(content)
        recover(Path(self.path))

    def read(self, queries: Mapping[str, str]) -> dict[str, Table | MissingTable]:
        if queries:
            self._refresh()
        return self._copy.read(queries)

    def damage(self) -> list[str]:
        self._refresh()
        return self._copy.damage()

    def close(self) -> None:
        self._copy.close()


def recover(file: Path) -> None:
    """Fold the log into the file. Damage is left for the reader to report."""
    Path(f"{file}-shm").unlink(missing_ok=True)
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA schema_version")
