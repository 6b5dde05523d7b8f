"""The service of `docker.database`: how to log in, and which of its databases each case starts from."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from docker import APIClient

from ...errors import CannotTell
from .compose.override import POSTGRES_PORT
from .compose.support import await_support, last_output
from .engine.client import Json
from .engine.execute import execute

_NAMES_A_DATABASE = re.compile(
    r"postgres[\w+]*://[^/\s]*/([^?\s]+)|(?:dbname|database|db_name|postgres_db)=([^\s;]+)", re.IGNORECASE
)
_HAS_TABLES = """
    SELECT FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname !~ '^pg_' AND nspname != 'information_schema' LIMIT 1
"""


class PostgresService:
    def __init__(self, api: APIClient, service: str, container: str) -> None:
        """Returns once it takes connections. The public image listens on TCP only after its `initdb.d` scripts."""
        try:
            import psycopg  # noqa: F401
        except ImportError:
            raise CannotTell("docker.database needs psycopg: pip install 'simmatrix-bdd[postgres]'") from None
        self._api, self._service, self._container = api, service, container
        self._user = self._setting("POSTGRES_USER") or "postgres"
        password = self._setting("POSTGRES_PASSWORD")
        self._login = ":".join(quote(part, safe="") for part in (self._user, password) if part)
        self._copies: dict[str, str] = {}
        self.url = ""
        """For this machine."""
        await_support(api, service, container, self._answers, f"take connections on port {POSTGRES_PORT}")

    def _setting(self, name: str) -> str:
        """The image takes each from a variable, or from the file that `<name>_FILE` names."""
        variables = self._api.inspect_container(self._container)["Config"]["Env"]
        env: dict[str, str] = dict(entry.partition("=")[::2] for entry in variables)
        if not (file := env.get(f"{name}_FILE")):
            return env.get(name, "")
        what = f'reading {name}_FILE of the service "{self._service}"'
        try:
            return execute(self._api, self._container, ["cat", "--", file], what).rstrip("\n")
        except CannotTell as error:  # most likely the service has ended, and has said why
            raise CannotTell(
                f"{error}\nThe service's last output:\n{last_output(self._api, self._container)}"
            ) from None

    def _answers(self, state: Json) -> bool:
        import psycopg

        ports = self._api.inspect_container(self._container)["NetworkSettings"]["Ports"] or {}
        if not state["Running"] or not (published := ports.get(f"{POSTGRES_PORT}/tcp")):
            return False
        self.url = f"postgresql://{self._login}@127.0.0.1:{published[0]['HostPort']}/postgres"
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError as error:
            if "password" in str(error):
                raise CannotTell(
                    f'the service "{self._service}" refuses its own POSTGRES_USER and POSTGRES_PASSWORD'
                ) from None
            return False
        return True

    @contextmanager
    def _connected(self, database: str) -> Iterator[Any]:
        import psycopg

        try:
            with psycopg.connect(self.url, dbname=database, autocommit=True) as connection:
                yield connection
        except psycopg.Error as error:
            raise CannotTell(f'the database of the service "{self._service}" cannot be copied: {error}') from None

    def copy_fleets_database(self, variables: Iterable[str], store: str | None) -> str:
        """Copy it as jobs and scripts have left it, and return the copy's name. `variables` are the agents' own."""
        from psycopg.sql import SQL, Identifier

        from ...stores.postgres.schema import copy_settings

        source = self._fleets_database(variables, store)
        if source in self._copies:
            return self._copies[source]
        copy = self._copies[source] = f"simmatrix_start_{len(self._copies)}"
        admit = SQL("ALTER DATABASE {} ALLOW_CONNECTIONS {}")
        with self._connected("template1") as server:
            # PostgreSQL copies no database that is in use, and a support service may well hold a connection.
            server.execute(admit.format(Identifier(source), False))
            server.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [source])
            server.execute(SQL("CREATE DATABASE {} TEMPLATE {}").format(Identifier(copy), Identifier(source)))
            server.execute(admit.format(Identifier(source), True))
            copy_settings(server, source, copy)
        return copy

    def _fleets_database(self, variables: Iterable[str], store: str | None) -> str:
        with self._connected("postgres") as server:
            rows = server.execute("SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate")
            names: list[str] = sorted(name for (name,) in rows)
        if store and store in names:
            return store
        named = {unquote(url or plain) for text in variables for url, plain in _NAMES_A_DATABASE.findall(text)}
        candidates = [name for name in names if name in named] or names
        filled = [name for name in candidates if self._has_tables(name)]
        usual = self._setting("POSTGRES_DB") or self._user
        if len(filled) > 1 and (named.intersection(names) or usual not in filled):
            raise CannotTell(
                f'the service "{self._service}" has tables in {", ".join(filled)}, and a store is one database. '
                "Have the agents' services name just one of them, or name each of `databases` after its own, "
                "or make the tables with a schema or setup"
            )
        choices = filled or candidates
        return usual if usual in choices else choices[0]

    def _has_tables(self, database: str) -> bool:
        with self._connected(database) as connection:
            return bool(connection.execute(_HAS_TABLES).rowcount)
