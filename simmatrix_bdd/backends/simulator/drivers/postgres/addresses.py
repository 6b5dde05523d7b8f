"""Refuses a connection that libpq is about to make, unless the contract names that database."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import zip_longest
from typing import Any

from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from .....stores.locations import Members
from ...network.ports import is_loopback
from ...processes.virtual_process import VirtualProcess

_USUAL_PORT = "5432"
_SERVICE_VARIABLES = {"service": "PGSERVICE", "servicefile": "PGSERVICEFILE"}


def check_address(process: VirtualProcess, parameters: Mapping[str, Any]) -> None:
    """Every host of a list has to be the case's, since libpq may try any of them."""
    settings = _completed({key: str(value) for key, value in parameters.items() if value is not None})
    name = settings.get("dbname") or settings.get("user", "")
    stores = [store for store in process.case.network.databases if store["name"] == name]
    for host, port in _servers(settings):
        if not any(_is_server_of(store, host, port) for store in stores):
            process.refuse(
                f'connects to the PostgreSQL database "{name}" at {host or "the default socket"}:{port}, which is '
                "outside the case: not a store of the contract (that is the db_url or db.NAME placeholder)"
            )


def _completed(parameters: dict[str, str]) -> dict[str, str]:
    """With what libpq takes from a service file, from the PG* variables, and from its own defaults."""
    with _service_of(parameters):
        defaults = pq.Conninfo.get_defaults()
    return {each.keyword.decode(): os.fsdecode(each.val) for each in defaults if each.val} | parameters


@contextmanager
def _service_of(parameters: dict[str, str]) -> Iterator[None]:
    """libpq tells what a service stands for only if a variable names it."""
    variables = {variable: parameters[key] for key, variable in _SERVICE_VARIABLES.items() if key in parameters}
    for variable, value in variables.items():
        os.putenv(variable, value)
    try:
        yield
    finally:
        for variable in variables:
            if variable in os.environ:
                os.putenv(variable, os.environ[variable])
            else:
                os.unsetenv(variable)


def _servers(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A host is a name, an address, a socket's folder, or empty for the default folder."""
    hosts, addresses, ports = (str(settings.get(key, "")).split(",") for key in ("host", "hostaddr", "port"))
    usual_port = ports[0] if len(ports) == 1 else ""
    for host, address, port in zip_longest(hosts, addresses, ports, fillvalue=""):
        yield address or host, port or usual_port or _USUAL_PORT


def _is_server_of(store: Members, host: str, port: str) -> bool:
    by_url = _servers({"port": store["port"]} | conninfo_to_dict(str(store["url"])))
    named = [(str(store["host"]), str(store["port"])), *by_url]
    return any(port == own_port and _is_same_host(host, own_host) for own_host, own_port in named)


def _is_same_host(host: str, named: str) -> bool:
    if not host or not named or named.startswith(("/", "@")):
        return host.rstrip("/") == named.rstrip("/")
    if host.lower() == named.lower() or (is_loopback(host) and is_loopback(named)):
        return True
    with suppress(OSError):
        return any(host == found[4][0] for found in socket.getaddrinfo(named, None))
    return False
