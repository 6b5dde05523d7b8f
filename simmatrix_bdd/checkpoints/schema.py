"""The schema that a contract gives a fresh case. Tables that agents create for themselves are no part of it."""

import re
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from ..backends.case_files import require_savable
from ..contract import Contract
from ..stores.base import setting
from ..stores.sqlite import SqliteTemplate

_TOKEN = re.compile(r"--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|\w+|\S)", re.DOTALL)


def files_of(contract: Contract) -> dict[str, str]:
    """By store."""
    require_savable(contract)
    return {name: setting(contract, store, store.file) for name, store in contract.stores.items()}


@cache
def schema_of(contract: Contract) -> tuple[str, dict[str, str]]:
    """The file under `database`, if there is one; and each definition, after the name of its store if that has one."""
    files, single, definitions = files_of(contract), "", {}
    for name, store in contract.stores.items():
        own = _definitions(SqliteTemplate(contract, store))
        if store.is_named:
            definitions[store.key("file")] = files[name]
            definitions |= {f"{store.key()}: {what}": sql for what, sql in own.items()}
        else:
            single = files[name]
            definitions |= own
    return single, definitions


def _definitions(template: SqliteTemplate) -> dict[str, str]:
    """Of each table, index, view and trigger."""
    with (
        tempfile.TemporaryDirectory(prefix="simmatrix-schema-") as folder,
        closing(sqlite3.connect(template.copy(Path(folder)).path)) as database,
    ):
        rows = database.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY 1, 2").fetchall()
        (version,) = database.execute("PRAGMA user_version").fetchone()
    definitions = {f"{kind} {name}": _tidied(sql) for kind, name, sql in rows}
    return definitions | ({"user_version": str(version)} if version else {})


def _tidied(sql: str) -> str:
    """Comments, layout and the case of keywords make no other schema."""
    return " ".join(token if token.startswith("'") else token.lower() for token in _TOKEN.findall(sql) if token)
