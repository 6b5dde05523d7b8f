"""Where a store is, and the members of the placeholder `db.NAME` that follow from that."""

import getpass
from os import environ
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import urlsplit

from ..contract.keys.stores import Store
from ..contract.keys.values import HostAndPort

Members = dict[str, str | int]


class Location(NamedTuple):
    path: str = ""
    url: str = ""


def sqlite_at(file: PurePath | str) -> Location:
    return Location(str(file), f"sqlite:///{file}")


def server_at(address: HostAndPort | str, folder: Path) -> Location:
    """Of a store with `start`, whose protocol is not known."""
    return Location(str(folder), f"tcp://{address}")


def redis_at(address: str) -> Location:
    return Location(url=f"redis://{address}")


def nowhere(store: Store, folder: Path) -> Location:
    """For the setup of another store, whose settings module may insist on every variable."""
    if store.kind == "server":
        return Location(url="postgresql://setup:setup@setup.invalid:5432/setup")
    if store.kind == "start":
        return server_at("setup.invalid:1", folder)
    if store.kind == "redis":
        return redis_at("setup.invalid:6379")
    return sqlite_at(folder / f"unused-{store.name}.db")


def members_of(store: Store, location: Location) -> Members:
    match store.kind:
        case "file":
            return {"url": location.url, "path": location.path, "name": PurePath(location.path).name}
        case "server":
            return _postgres_members(location.url)
        case "start":
            address = urlsplit(location.url)
            return {"host": str(address.hostname), "port": address.port or 0, "path": location.path}
        case "redis":
            address = urlsplit(location.url)
            return {"url": location.url, "host": str(address.hostname), "port": address.port or 0}
        case "kv":
            return {"name": str(store.keys.kv)}
    return {}


def _postgres_members(text: str) -> Members:
    """What the URL leaves out is what libpq would take."""
    from sqlalchemy import make_url  # slow to import

    url = make_url(text)

    def part(name: str, in_url: object, usual: str) -> str:
        return str(url.query.get(name) or in_url or environ.get(f"PG{name.upper()}") or usual)

    port = part("port", url.port, "5432")
    return {
        "url": text,
        "name": str(url.database),
        "host": part("host", url.host, "localhost"),
        "port": int(port) if port.isdecimal() else port,
        "user": part("user", url.username, "") or getpass.getuser(),
        "password": part("password", url.password, ""),
    }


def tcp_address(members: Members) -> HostAndPort | None:
    """`None` for a store that is reached through the file system, as by a Unix socket."""
    host, port = str(members.get("host", "")), members.get("port")
    return HostAndPort(host.lower(), port) if isinstance(port, int) and not host.startswith("/") else None
