"""The way that libpq has found to a server, among all that a URL, a service file and the PG* variables allow."""

import ssl
from dataclasses import dataclass
from typing import Any

from ...contract.keys.values import HostAndPort
from ...errors import CannotTell
from .encryption import client_context


@dataclass(frozen=True)
class Route:
    host: str
    address: HostAndPort | str
    """A string is the path of a Unix socket."""
    settings: dict[str, str]
    tls: ssl.SSLContext | None


def route_of(connection: Any) -> Route:
    """Of a connection of psycopg."""
    info = connection.info
    settings = info.get_parameters()
    address: HostAndPort | str = HostAndPort(info.hostaddr or info.host, info.port)
    if info.host.startswith(("/", "@")) and not info.hostaddr:
        folder = f"\0{info.host[1:]}" if info.host.startswith("@") else info.host.rstrip("/")
        address = f"{folder}/.s.PGSQL.{info.port}"
    try:
        return Route(info.host, address, settings, client_context(settings) if connection.pgconn.ssl_in_use else None)
    except OSError as error:
        raise CannotTell(f"the certificates for the PostgreSQL server cannot be read: {error}") from None
