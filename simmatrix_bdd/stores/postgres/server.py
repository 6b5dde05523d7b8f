"""PostgreSQL: a template database on the user's server, and a copy of it for each case.

A run's databases are named after it and carry a comment. While it lives it keeps one connection open under that
name, so a database with such a name and comment, and no such connection, was left by a run that was killed.
"""

import itertools
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from ...contract import Contract
from ...contract.keys.stores import Store
from ...errors import CannotTell
from ...history.tables import MissingTable, Table
from ...masking import hide
from ..base import schema_sql
from ..commands import run_setups
from ..locations import Location
from .psql_script import ScriptError
from .route import route_of
from .statements import Catalog

_MARK = "Made by simmatrix for one run."
_ABANDONED = f"""
    SELECT datname FROM pg_database AS made
    WHERE datname ~ '^simmatrix_[0-9a-f]{{16}}_[0-9]+$' AND pg_get_userbyid(datdba) = current_user
      AND shobj_description(oid, 'pg_database') = '{_MARK}'
      AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(made.datname, 26))
"""
_WAITS_FOR_A_CLIENT = """
    WITH RECURSIVE chain(pid) AS
        (SELECT unnest(pg_blocking_pids(%s)) UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain)
    SELECT 1 FROM chain JOIN pg_stat_activity USING (pid) WHERE wait_event = 'ClientRead' OR state LIKE 'idle%%'
"""
_SESSIONS = "SELECT (to_jsonb(stats) ->> 'sessions')::int FROM pg_stat_database AS stats WHERE datname = %s"
_FUNCTIONS = """
    SELECT proname, bool_or(provolatile = 'v') FROM pg_proc
    WHERE pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace) GROUP BY proname
"""
_NO_SUCH_TABLE, _READ_ONLY, _SYNTAX, _NOT_ALLOWED = "42P01", "25006", "42601", "42501"


def _parse(server_url: str, key: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(server_url)
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
            named = url.query.get("dbname")  # it would win over each case's own name
            return url.difference_update_query(["dbname"]).set("postgresql", database=str(named) if named else None)
    raise CannotTell(f"{key}: wanted postgresql://user:password@host:port/name, with any @ or / in it escaped")


def _text(url: URL) -> str:
    """SQLAlchemy leaves a space in a password as it is, and writes one in the query as +. libpq reads neither."""
    start, mark, query = url.render_as_string(hide_password=False).partition("?")
    return start.replace(" ", "%20") + mark + query.replace("+", "%20")


@contextmanager
def _reporting(what: str) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise CannotTell(f"{what}: {str(error.orig).strip()}") from None


def _connect(url: URL, timeout: float, name: str = "simmatrix") -> Connection:
    options = {"connect_timeout": max(2, int(timeout)), "application_name": name}
    try:
        engine = create_engine(url.set("postgresql+psycopg"), poolclass=NullPool, connect_args=options)
    except ImportError:
        raise CannotTell("PostgreSQL needs psycopg: pip install 'simmatrix-bdd[postgres]'") from None
    with _reporting("the PostgreSQL server cannot be reached"):
        return engine.connect().execution_options(isolation_level="AUTOCOMMIT", no_parameters=True)


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


class PostgresTemplate:
    def __init__(
        self, contract: Contract, store: Store, server_url: str, later: Sequence[Contract] = (), *, source: str = ""
    ) -> None:
        """`source` is the plain name of a database that nobody is connected to. The template begins as a copy of it."""
        self.server = _parse(server_url, store.key("server"))
        for password in filter(None, (self.server.password, self.server.query.get("password"))):
            hide(str(password))
        self.timeout = max(contract.bus.timeout, 5)
        self._run = f"simmatrix_{secrets.token_hex(8)}"
        self._numbers = itertools.count()
        self._created: list[str] = []
        self._admin = _connect(self.server, self.timeout, self._run)
        try:
            with suppress(DBAPIError):  # another run may be doing the same
                for name in self._admin.exec_driver_sql(_ABANDONED).scalars().all():
                    self._drop(name)
            self.route = route_of(_driver(self._admin))
            self.name = self._create(source)
            self._fill(contract, store, self.server.set(database=self.name), later)
            self.catalog = self._read_catalog()
            self._execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
        except BaseException:
            self.close()
            raise

    def _fill(self, contract: Contract, store: Store, url: URL, later: Sequence[Contract]) -> None:
        from .schema import apply_script  # it needs psycopg, whose absence `_connect` explains

        if sql := schema_sql(contract, store):
            what = f"{store.key('schema')} {store.keys.schema_file} cannot be applied"
            with _connect(url, self.timeout) as connection:
                try:
                    apply_script(_driver(connection), sql)
                except ScriptError as error:
                    raise CannotTell(f"{what}: {str(error).strip()}") from None
        with tempfile.TemporaryDirectory(prefix="simmatrix-template-") as folder:
            run_setups([contract, *later], store.name, Path(folder), Location(url=_text(url)))

    def _read_catalog(self) -> Catalog:
        url = self.server.set(database=self.name)
        with _connect(url, self.timeout) as connection, _reporting("the database cannot be read"):
            ask = connection.exec_driver_sql
            return Catalog(
                {row[0]: row[1] for row in ask(_FUNCTIONS)},
                ask("SHOW default_transaction_isolation").scalar_one(),
                ", ".join(ask("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef").scalars()),
            )

    def waits_for_a_client(self, pid: int) -> bool:
        """Whether that process of the server waits for a lock, directly or not, of one that waits for its client.

        A deadlock has none at its root. The server finds that by itself, in real time.
        """
        return bool(self._look_up(_WAITS_FOR_A_CLIENT, pid))

    def sessions_of(self, name: str) -> int:
        """How many connections that database has had, but for the very latest. Version 13 does not count them."""
        return self._look_up(_SESSIONS, name)

    def _look_up(self, sql: str, value: object) -> int:
        with _reporting("the PostgreSQL server cannot be asked about its connections"):
            return self._admin.exec_driver_sql(sql, (value,)).scalar() or 0

    def _execute(self, sql: str) -> None:
        with _reporting(f"the PostgreSQL server refused {sql}"):
            self._admin.exec_driver_sql(sql)

    def _create(self, source: str) -> str:
        import psycopg

        from .schema import copy_settings

        name = f"{self._run}_{next(self._numbers)}"
        self._created.append(name)
        self._execute(f"CREATE DATABASE {name} TEMPLATE {source or 'DEFAULT'}")
        self._execute(f"COMMENT ON DATABASE {name} IS '{_MARK}'")
        try:
            copy_settings(_driver(self._admin), source, name)
        except psycopg.Error as error:
            raise CannotTell(f"the settings of the database cannot be copied: {str(error).strip()}") from None
        return name

    def copy(self, case_dir: Path) -> "PostgresDatabase":
        return PostgresDatabase(self, self._create(self.name))

    def drop(self, name: str) -> None:
        """Drop one of this run's databases, whoever is still connected to it."""
        if name in self._created:
            with _reporting(f"the database {name} cannot be dropped"):
                self._drop(name)
            self._created.remove(name)

    def _drop(self, name: str) -> None:
        execute = self._admin.exec_driver_sql
        try:
            execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != _NOT_ALLOWED:
                raise
            # Only a superuser may force autovacuum out. It gives way to a plain DROP by itself.
            own_sessions = f"pg_stat_activity WHERE datname = '{name}' AND usename = current_user"
            execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            execute(f"SELECT pg_terminate_backend(pid) FROM {own_sessions}")
            execute(f"DROP DATABASE IF EXISTS {name}")

    def close(self) -> None:
        """On a new connection, because Ctrl-C in the middle of a statement leaves the old one unusable."""
        if not self._admin.closed:
            self._admin.invalidate()
            self._admin.close()
        with suppress(CannotTell):  # with the server gone, the next run removes them
            if self._created:
                with _connect(self.server, self.timeout, self._run) as self._admin:
                    for name in self._created[::-1]:
                        with suppress(CannotTell):
                            self.drop(name)
        self._created.clear()


class PostgresDatabase:
    path = ""

    def __init__(self, template: PostgresTemplate, name: str) -> None:
        self.name = name
        self.template = template
        self._url = template.server.set(database=name)
        self.url = _text(self._url)
        self.catalog = replace(template.catalog, functions=dict(template.catalog.functions))
        self.own_connections = self.relayed_connections = 0
        self._connection: Connection | None = None

    @contextmanager
    def _view(self) -> Iterator[Connection]:
        if self._connection is None or self._connection.invalidated:
            self.own_connections += 1
            self._connection = _connect(self._url, self.template.timeout).execution_options(
                isolation_level="REPEATABLE READ", postgresql_readonly=True
            )
        with _reporting("the database cannot be read"):
            try:
                self._connection.exec_driver_sql(f"SET LOCAL statement_timeout = {int(self.template.timeout * 1000)}")
                yield self._connection
            finally:
                self._connection.rollback()

    def read(self, queries: Mapping[str, str]) -> dict[str, Table | MissingTable]:
        if not queries:
            return {}
        with self._view() as connection:
            return {name: self._query(connection, name, sql) for name, sql in queries.items()}

    def _query(self, connection: Connection, name: str, sql: str) -> Table | MissingTable:
        # Streaming declares a cursor, which takes one SELECT: a query cannot end the read-only transaction.
        try:
            with connection.begin_nested():
                result = connection.exec_driver_sql(sql, execution_options={"stream_results": True})
                return Table(tuple(result.keys()), [tuple(row) for row in result.fetchall()])
        except DBAPIError as error:
            state, cause = getattr(error.orig, "sqlstate", None), str(error.orig).strip().partition("\n")[0]
            if state == _NO_SUCH_TABLE:
                return MissingTable(f'the query "{name}" failed: {cause}')
            rule = " (queries can only read, in one SELECT)" if state in (_READ_ONLY, _SYNTAX, "0A000") else ""
            raise CannotTell(f'the query "{name}" failed: {cause}{rule}') from None

    def damage(self) -> list[str]:
        """The server enforces constraints as rows are written. What it can be left with is a half-built index."""
        try:
            with self._view() as connection:
                found = connection.exec_driver_sql("SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid")
                return [f"the index {index} is invalid" for index in found.scalars()]
        except CannotTell as error:
            return [str(error)]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self.template.drop(self.name)
