"""Keeps what a failed case leaves: each instance's output, and on request its stores.

A list in the case's folder names those files, so that a later run removes them and nothing else.
"""

import shlex
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..deployment import Deployment
from ..history.output.text import printable
from ..history.tables import Table, plain
from ..stores.contents import quoted, read_contents

CASES = "failed-cases"
"""In the folder of a run. It has a folder for each case."""
CASE_FOLDER, KEEP = "simmatrix-case-folder", "simmatrix-keep"
"""Keys of behave's user data: where the current scenario's files go, and whether its stores are among them."""
MOST_CASES = 200
_LIST = ".simmatrix-kept"


def keep_case(folder: Path, fleet: Deployment, *, with_stores: bool) -> list[str]:
    """Returns the files, by their paths in the folder of the run."""
    remove_case(folder)
    if len(list(folder.parent.glob(f"*/{_LIST}"))) >= MOST_CASES:
        return []
    files = {f"{name}.log": printable(text).encode() for name, text in fleet.outputs().items() if text}
    if with_stores and fleet.is_open:
        files |= {f"{name}.db": content for name, content in _stores(fleet)}
    if files:
        _write(folder, files.items())
    return [f"{CASES}/{folder.name}/{name}" for name in files]


def _write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LIST).open("a", encoding="utf-8", buffering=1) as listing:
        for name, content in files:
            with (folder / name).open("xb") as file:
                listing.write(f"{name}\n")
                file.write(content)


def _stores(fleet: Deployment) -> Iterator[tuple[str, bytes]]:
    """Each as a SQLite file. One that is no such file is there with the rows of its tables."""
    contents = read_contents(fleet.contract, fleet.world.stores)
    for name, database in fleet.world.stores.databases.items():
        with closing(sqlite3.connect(":memory:")) as copy:
            if database.url.startswith("sqlite:"):
                with closing(sqlite3.connect(f"{Path(database.path).as_uri()}?mode=ro", uri=True)) as source:
                    source.backup(copy)
            else:
                for place, table in contents.items():
                    if place.store == name:
                        _add_table(copy, place.name, table)
            copy.executescript("CREATE TABLE simmatrix (x); DROP TABLE simmatrix")  # one with no page has no bytes
            yield name, copy.serialize()


def _add_table(database: sqlite3.Connection, name: str, table: Table) -> None:
    if table.columns:
        database.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, table.columns))})")
        rows = [[plain(value) for value in row] for row in table.rows]
        database.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(table.columns))})", rows)
        database.commit()


def _listed(folder: Path) -> list[Path]:
    return [folder / Path(name).name for name in (folder / _LIST).read_text("utf-8").splitlines() if name]


def remove_case(folder: Path) -> None:
    if (folder / _LIST).is_file():
        for file in (*_listed(folder), folder / _LIST):
            file.unlink(missing_ok=True)
        with suppress(OSError):  # somebody has put a file of their own there
            folder.rmdir()


def remove_cases(run: Path) -> None:
    if listings := list(run.glob(f"{CASES}/*/{_LIST}")):
        for listing in listings:
            remove_case(listing.parent)
        with suppress(OSError):
            (run / CASES).rmdir()


def copy_cases(run: Path, to: Path) -> None:
    for listing in run.glob(f"{CASES}/*/{_LIST}"):
        if not (to / CASES / listing.parent.name / _LIST).exists():  # two explorations may have found the same
            files = [(file.name, file.read_bytes()) for file in _listed(listing.parent) if file.exists()]
            _write(to / CASES / listing.parent.name, files)


def how_to_open(run: Path, files: list[str]) -> Iterator[str]:
    if logs := [run / file for file in files if file.endswith(".log")]:
        yield f"output: {logs[0] if len(logs) == 1 else logs[0].with_name('*.log')}"
    yield from (f"store: {shlex.join(['sqlite3', str(run / file)])}" for file in files if file.endswith(".db"))
