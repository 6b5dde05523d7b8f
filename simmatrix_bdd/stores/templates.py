"""The SQL databases that cases copy: as the new version makes them, as the previous one does, or migrated."""

import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..contract import Contract
from ..contract.keys.stores import Store
from ..errors import CannotTell, FleetFailure
from .base import CaseDatabase, Template, schema_sql, setting
from .commands import run_setups
from .contents import read_definition
from .locations import Location
from .sqlite import SqliteTemplate

Stage = Literal["new", "previous", "to be migrated", "migrated"]
"""Of the stores, when a case begins."""
Maker = Callable[[Contract, Store, Sequence[Contract]], Template]
_DRAWN_OR_DATED = re.compile(r"[0-9a-f-]{32,36}|\d{4}-\d\d-\d\d[ T][\d:.]+|datetime\([\d, ]+|\b1\d{9}[\d.]*")


def make_template(contract: Contract, store: Store, later: Sequence[Contract] = ()) -> Template:
    """The `setup` of each `later` version runs on it too."""
    if not store.keys.server:
        return SqliteTemplate(contract, store, later)
    from .postgres.server import PostgresTemplate  # SQLAlchemy is slow to import

    return PostgresTemplate(contract, store, setting(contract, store, store.keys.server), later)


class Templates:
    def __init__(
        self,
        contract: Contract,
        previous: Callable[[], Contract],
        undo: ExitStack,
        make: Maker = make_template,
        out_of_reach: Sequence[Store] = (),
    ) -> None:
        """No command of this machine can get at the stores that are `out_of_reach` while a case runs."""
        self._contract, self._previous, self._undo, self._make = contract, previous, undo, make
        self._out_of_reach = [store.name for store in out_of_reach]
        wanted = [store for store in contract.stores.values() if store.speaks_sql]
        self.new = {store.name: self._made(contract, store.name) for store in wanted}

    def _made(self, contract: Contract, name: str, later: Sequence[Contract] = ()) -> Template:
        return self._undo.enter_context(closing(self._make(contract, contract.stores[name], later)))

    def copy(self, stage: Stage, case_dir: Path, undo: ExitStack) -> dict[str, CaseDatabase]:
        return {name: undo.enter_context(closing(each.copy(case_dir))) for name, each in self._at(stage).items()}

    def _at(self, stage: Stage) -> dict[str, Template]:
        match stage:
            case "new":
                return self.new
            case "previous":
                return self.new | self.changed
            case "to be migrated":
                return self.new | self._migrated | {name: self.changed[name] for name in self.migrated_in_a_case}
            case "migrated":
                return self.new | self._migrated

    @cached_property
    def changed(self) -> dict[str, Template]:
        """The previous version's, where that makes other tables or rows."""
        contract, previous = self._contract, self._previous()
        if (previous.file, previous.env) == (contract.file, contract.env):
            return {}
        keys = {name: (contract.stores[name].keys, previous.stores[name].keys) for name in self.new}
        filled = [name for name, both in keys.items() if any(each.setup or each.schema_file for each in both)]
        try:
            old = {name: self._made(previous, name) for name in filled}
        except CannotTell as error:
            raise CannotTell(f"There is no verdict: the previous version cannot make its stores. {error}") from None
        return {name: each for name, each in old.items() if _essence(each) != _essence(self.new[name])}

    @cached_property
    def _with_a_migration(self) -> list[str]:
        """Nothing leads from one `schema` file to another. Such a store counts as migrated once it is the new one."""
        versions = self._contract, self._previous()
        schemas = {name: {schema_sql(each, each.stores[name]) for each in versions} for name in self.changed}
        return [name for name in self.changed if self._contract.stores[name].keys.setup and len(schemas[name]) == 1]

    @property
    def migrated_in_a_case(self) -> list[str]:
        return [name for name in self._with_a_migration if name not in self._out_of_reach]

    @cached_property
    def _migrated(self) -> dict[str, Template]:
        names = self._with_a_migration
        try:
            return {name: self._made(self._previous(), name, [self._contract]) for name in names}
        except CannotTell as error:
            raise _failed_migration(error) from None

    def migrate(self, databases: dict[str, CaseDatabase]) -> None:
        """Those of a running case."""
        for name in self.migrated_in_a_case:
            location = Location(databases[name].path, databases[name].url)
            with tempfile.TemporaryDirectory(prefix="simmatrix-template-") as folder:
                try:
                    run_setups([self._contract], name, Path(folder), location)
                except CannotTell as error:
                    raise _failed_migration(error) from None


def _failed_migration(error: CannotTell) -> FleetFailure:
    return FleetFailure("The new setup fails on a store that the previous version has made.", str(error))


def _essence(template: Template) -> str:
    """Without the ids and times that a setup gives its first rows."""
    with (
        tempfile.TemporaryDirectory(prefix="simmatrix-template-") as folder,
        closing(template.copy(Path(folder))) as database,
    ):
        return _DRAWN_OR_DATED.sub("", repr(read_definition(database)))
