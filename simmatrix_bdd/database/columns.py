"""Which optional columns a query has, known without starting anything."""

import re
import sqlite3
from contextlib import closing
from functools import lru_cache

from ..contract import Contract
from .base import schema_sql


@lru_cache(maxsize=64)
def has_column(contract: Contract, query: str, column: str) -> bool:
    """True when the query's text names the column, or when its `*` brings it in from a SQLite schema file."""
    sql = re.sub(r"--[^\n]*|/\*.*?\*/|'[^']*'", " ", contract.database.queries.get(query, ""), flags=re.DOTALL)
    if re.search(rf'\b{column}"?\s*(,|\bFROM\b|$)', sql, re.IGNORECASE):
        return True
    if "*" not in sql or contract.database.server:
        return False
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.set_authorizer(lambda action, *_: int(action == sqlite3.SQLITE_ATTACH))
        try:
            connection.executescript(schema_sql(contract))
            return column in [
                described[0] for described in connection.execute(contract.database.queries[query]).description
            ]
        except sqlite3.Error:  # the run reports it
            return False
