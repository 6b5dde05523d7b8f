"""What the harness needs of a store: a fresh one for each case, and a read that cannot write."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ..contract import Contract
from ..contract.files import UnusableFile, read_text
from ..contract.keys.stores import Store
from ..contract.placeholders import PlaceholderError, fill_text
from ..errors import CannotTell
from ..history.tables import MissingTable, Table


class CaseDatabase(Protocol):
    @property
    def path(self) -> str:
        """Its file or folder, for a program on this machine. Empty if it has none."""

    @property
    def url(self) -> str:
        """Where a program on this machine connects to it."""

    def read(self, queries: Mapping[str, str]) -> dict[str, Table | MissingTable]:
        """Run the queries on one consistent view. A query that is wrong or tries to write raises CannotTell."""

    def damage(self) -> list[str]:
        """What the engine's own integrity checks find."""

    def close(self) -> None: ...


class Template(Protocol):
    """An empty SQL database, made once for a run."""

    def copy(self, case_dir: Path) -> CaseDatabase: ...

    def close(self) -> None: ...


def setting(contract: Contract, store: Store, text: str) -> str:
    """Its `file`, `server` or `schema`, filled in."""
    try:
        return fill_text(text, {"env": os.environ, "contract_dir": str(contract.folder)})
    except PlaceholderError as error:
        raise CannotTell(f"{store.key()}: {error}") from None


def schema_sql(contract: Contract, store: Store) -> str:
    if not store.keys.schema_file:
        return ""
    file = contract.folder / setting(contract, store, store.keys.schema_file)
    try:
        return read_text(file)
    except UnusableFile as cause:
        raise CannotTell(f"{store.key('schema')}: {file} {cause}") from None
