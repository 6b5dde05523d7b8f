"""Giving a PostgreSQL database its schema and its settings."""

import re
from typing import Any

import psycopg
from psycopg.errors import InsufficientPrivilege, UndefinedObject
from psycopg.sql import SQL, Identifier

from .psql_script import ScriptError, Statement, statements

_DUMP = re.compile(r"^-- (PostgreSQL database dump|Dumped by pg_dump)", re.MULTILINE)
_OUTSIDE_TRANSACTIONS = re.compile(r"VACUUM\b|(CREATE|DROP|REINDEX|ALTER TABLE) .*\bCONCURRENTLY\b")
_ABOUT_ITS_SERVER = re.compile(r"(SET|GRANT|REVOKE|COMMENT ON|ALTER DEFAULT PRIVILEGES|ALTER .*OWNER TO)\b")
_NAMES_ITS_DATABASE = re.compile(
    r'\A(ALTER\s+(?:(?:ROLE|USER)\s+\S+\s+IN\s+)?DATABASE\s+)(?:(?:"[^"]*")+|[\w$]+)(?=\s+(?:RE)?SET\b)', re.IGNORECASE
)
_SETTINGS = """
    SELECT rolname, unnest(setconfig) FROM pg_db_role_setting
    JOIN pg_database ON pg_database.oid = setdatabase LEFT JOIN pg_roles ON pg_roles.oid = setrole
    WHERE datname = %s
"""


def apply_script(connection: psycopg.Connection[Any], script: str) -> None:
    """`connection` commits by itself. Raises ScriptError."""
    parts = list(statements(script))
    is_dump = bool(_DUMP.search(script))
    if not is_dump and not any(_OUTSIDE_TRANSACTIONS.match(part.words) for part in parts):
        parts.insert(0, Statement(1, "BEGIN", "BEGIN"))
    parts.append(Statement(len(script.splitlines()), "COMMIT", "COMMIT"))
    for part in parts:
        try:
            _run(connection, part)
        except psycopg.Error as error:
            # A dump names the roles and the settings of the server that it came from.
            is_foreign = isinstance(error, UndefinedObject | InsufficientPrivilege)
            if not (is_dump and is_foreign and _ABOUT_ITS_SERVER.match(part.words)):
                cause = ": ".join(filter(None, [error.diag.message_primary, error.diag.message_detail]))
                raise ScriptError(part.line, cause or str(error)) from None


def _run(connection: psycopg.Connection[Any], statement: Statement) -> None:
    if statement.rows is not None:
        with connection.cursor().copy(statement.sql) as copy:
            copy.write(statement.rows)
    else:
        # The file knows the database by its deployed name, which here is no database or somebody's real one.
        own_name = Identifier(connection.info.dbname).as_string()
        connection.execute(_NAMES_ITS_DATABASE.sub(lambda found: found[1] + own_name, statement.sql))


def copy_settings(connection: psycopg.Connection[Any], source: str, target: str) -> None:
    """CREATE DATABASE leaves out what ALTER DATABASE and ALTER ROLE ... IN DATABASE have set for its template."""
    for role, entry in connection.execute(_SETTINGS, [source]).fetchall():
        name, _, value = entry.partition("=")
        holder = SQL("ROLE {} IN DATABASE").format(Identifier(role)) if role else SQL("DATABASE")
        alter = SQL("ALTER {} {} SET {} FROM CURRENT").format(holder, Identifier(target), Identifier(name))
        with connection.transaction():  # a list, such as search_path, cannot be given as one literal
            connection.execute("SELECT set_config(%s, %s, true)", [name, value])
            connection.execute(alter)
