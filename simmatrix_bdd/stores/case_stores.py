"""All the stores of one case, read as one set of named queries."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from operator import is_not

from ..contract import Contract, did_you_mean
from ..contract.keys.stores import MAIN, Store
from ..errors import CannotTell
from ..history.tables import MissingTable, Table, Tables, joined, with_plain_names
from .base import CaseDatabase
from .locations import Location


class Stores:
    def __init__(self, contract: Contract, databases: Mapping[str, CaseDatabase]) -> None:
        self._stores = contract.stores
        self.databases = {name: databases[name] for name in contract.stores}
        self.may_be_older = False
        """The previous version has made tables, so a query of the contract may name a column that they lack."""
        self._latest: tuple[list[Tables], Tables] = [], {}
        """What each store returned, and all of that joined."""

    @property
    def usual(self) -> CaseDatabase:
        """The one under `database`, or else the first."""
        return self.databases.get(MAIN) or next(iter(self.databases.values()))

    @property
    def locations(self) -> dict[str, Location]:
        """For programs on this machine."""
        return {name: Location(database.path, database.url) for name, database in self.databases.items()}

    def read(self) -> Tables:
        """Each store is one consistent view. They are read one after another."""
        found = list(map(self._read_queries_of, self._stores.values()))
        if not self._latest[0] or any(map(is_not, found, self._latest[0])):  # SQLite returns the same until it changes
            self._latest = found, self._joined(found)
        return self._latest[1]

    def _read_queries_of(self, store: Store) -> Tables:
        try:
            return self._read(store.name, {query + part: sql for query, part, sql in _selects(store)})
        except CannotTell as error:
            raise CannotTell(_named(store, error)) from None

    def _joined(self, found: list[Tables]) -> Tables:
        parts: dict[str, dict[str, Table | MissingTable]] = defaultdict(dict)
        for store, tables in zip(self._stores.values(), found, strict=True):
            for query, part, _ in _selects(store):
                table = with_plain_names({query: tables[query + part]})[query]
                explained = _explained(store, table) if isinstance(table, MissingTable) else table
                parts[query][store.key() + part] = explained
        return {query: joined(query, tables) for query, tables in parts.items()}

    def _read(self, store: str, queries: dict[str, str]) -> dict[str, Table | MissingTable]:
        try:
            return self.databases[store].read(queries)
        except CannotTell as error:
            if not self.may_be_older:
                raise
            if len(queries) == 1:
                return dict.fromkeys(queries, MissingTable(error.text))
            return {name: self._read(store, {name: sql})[name] for name, sql in queries.items()}

    def select(self, sql: str, name: str | None = None) -> Table:
        """Any read-only SQL. The store has to be named where several could be meant."""
        if name is None and MAIN not in self._stores and len(self._stores) > 1:
            raise CannotTell(f"that is no query of the contract, and as SQL it needs one of: {', '.join(self._stores)}")
        if name is not None and name not in self._stores:
            raise CannotTell(f'unknown store "{name}"; {did_you_mean(name, self._stores)}')
        table = (self.databases[name] if name else self.usual).read({sql: sql})[sql]
        if isinstance(table, MissingTable):
            raise CannotTell(str(table))
        return table

    def damage(self) -> list[str]:
        return [
            _named(self._stores[name], text) for name, database in self.databases.items() for text in database.damage()
        ]


@lru_cache(maxsize=256)
def _selects(store: Store) -> list[tuple[str, str, str]]:
    """Each with its query, and with what tells it from the others in a list."""
    selects = []
    for query in store.query_names:
        listed = store.keys.queries.get(query, ("",))
        for number, sql in enumerate(listed, 1):
            selects.append((query, f", part {number}" if len(listed) > 1 else "", sql))
    return selects


def _named(store: Store, text: object) -> str:
    return f"{store.key()}: {text}" if store.is_named and not str(text).startswith(store.key()) else str(text)


def _explained(store: Store, table: MissingTable) -> MissingTable:
    makers = f"{store.key('schema')} or {store.key('setup')}" if store.speaks_sql else "bus.buckets or an agent"
    return MissingTable(f"{_named(store, table)}. {makers} has to create it")
