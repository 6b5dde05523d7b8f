"""Every table of every store, whatever the contract's queries are, and the keys that the stores count up."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..contract import Contract
from ..contract.keys.stores import Store
from ..history.tables import Contents, Place, Table
from .base import CaseDatabase
from .case_stores import Stores


class _Catalogue(NamedTuple):
    """Queries of an engine about itself. They name a table as SQL spells it."""

    tables: str
    counters: str
    """A table and its column."""
    references: str
    """A table, its column, and the table that this refers to."""
    definitions: str
    """A text for each table or column, constraint, index, view and trigger."""


_SQLITE = _Catalogue(
    """
    SELECT printf('"%w"', name) FROM sqlite_master AS own WHERE type = 'table' AND name NOT GLOB 'sqlite_*'
    AND NOT EXISTS (SELECT 1 FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%' AND instr(own.name, name || '_') = 1)
    """,
    """
    SELECT printf('"%w"', own.name), min(c.name) FROM sqlite_master AS own, pragma_table_info(own.name) AS c
    WHERE own.type = 'table' AND own.sql NOT LIKE 'CREATE VIRTUAL%' AND c.pk
    GROUP BY own.name HAVING count(*) = 1 AND upper(min(c.type)) = 'INTEGER'
    """,
    """
    SELECT printf('"%w"', own.name), key."from", key."table"
    FROM sqlite_master AS own, pragma_foreign_key_list(own.name) AS key
    WHERE own.type = 'table' AND own.sql NOT LIKE 'CREATE VIRTUAL%'
    """,
    "SELECT sql FROM sqlite_master ORDER BY 1",
)
_POSTGRES = _Catalogue(
    "SELECT relid::regclass::text FROM pg_stat_user_tables",
    """
    SELECT relid::regclass::text, attname FROM pg_stat_user_tables JOIN pg_attribute ON attrelid = relid
    LEFT JOIN pg_attrdef ON adrelid = relid AND adnum = attnum
    WHERE attidentity != '' OR starts_with(pg_get_expr(adbin, adrelid), 'nextval(')
    """,
    """
    SELECT conrelid::regclass::text, attname, confrelid::regclass::text
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1] WHERE contype = 'f'
    """,
    """
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull,
        pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attnum > 0 AND NOT attisdropped AND attrelid IN (SELECT relid FROM pg_stat_user_tables)
    UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT relid FROM pg_stat_user_tables)
    UNION SELECT pg_get_indexdef(indexrelid) FROM pg_stat_user_indexes
    UNION SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION SELECT enumlabel::text FROM pg_enum
    UNION SELECT definition FROM pg_views WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
    UNION SELECT prosrc FROM pg_proc
    WHERE pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    ORDER BY 1
    """,
)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_contents(contract: Contract, stores: Stores) -> Contents:
    contents = {}
    for name, store in contract.stores.items():
        database = stores.databases[name]
        for table, found in database.read(_queries(store, database)).items():
            if isinstance(found, Table):
                contents[Place(name, table)] = found
    return contents


def read_counters(contract: Contract, stores: Stores) -> Iterator[tuple[Place, str]]:
    """Each table with a column whose values the store gives out."""
    for name, database in _speaking_sql(contract, stores):
        for table, column in _rows(database, _catalogue(database).counters):
            yield Place(name, table), column


def read_references(contract: Contract, stores: Stores) -> Iterator[tuple[Place, str, Place]]:
    for name, database in _speaking_sql(contract, stores):
        for table, column, parent in _rows(database, _catalogue(database).references):
            yield Place(name, table), column, Place(name, parent)


def read_definition(database: CaseDatabase) -> list[object]:
    """All that a schema or a setup has made of a SQL database."""
    catalogue = _catalogue(database)
    tables = {name: f"SELECT * FROM {name}" for (name,) in sorted(_rows(database, catalogue.tables))}
    return [_rows(database, catalogue.definitions), database.read(tables)]


def _speaking_sql(contract: Contract, stores: Stores) -> Iterator[tuple[str, CaseDatabase]]:
    return ((name, stores.databases[name]) for name, store in contract.stores.items() if store.speaks_sql)


def _catalogue(database: CaseDatabase) -> _Catalogue:
    return _POSTGRES if database.url.startswith("postgres") else _SQLITE


def _rows(database: CaseDatabase, sql: str) -> list[tuple[str, ...]]:
    """Of a query of the catalogue. All that SQLite says follows from the schema's text, which cases share."""
    if _catalogue(database) is _POSTGRES:
        return _ask(database, sql)
    known = _known_of(tuple(_ask(database, "SELECT sql FROM sqlite_master")))
    if sql not in known:
        known[sql] = _ask(database, sql)
    return known[sql]


@lru_cache(maxsize=64)
def _known_of(schema: tuple[object, ...]) -> dict[str, list[tuple[str, ...]]]:
    return {}


def _ask(database: CaseDatabase, sql: str) -> list[tuple[str, ...]]:
    found = database.read({"tables": sql})["tables"]
    return found.rows if isinstance(found, Table) else []


def _queries(store: Store, database: CaseDatabase) -> dict[str, str]:
    if not store.speaks_sql:
        return {quoted(store.name): ""} if store.is_one_table else {}
    return {name: f"SELECT * FROM {name}" for (name,) in _rows(database, _catalogue(database).tables)}
