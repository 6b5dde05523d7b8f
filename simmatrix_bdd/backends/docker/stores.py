"""Stores as containers have them: SQLite files in the case's volume, and servers at addresses of the run's network."""

from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlsplit

from ...contract import Contract
from ...contract.keys.stores import Store
from ...errors import CannotTell
from ...stores import Template, make_template
from ...stores.base import setting
from ...stores.locations import Location, members_of, sqlite_at, tcp_address
from .compose.override import POSTGRES_PORT
from .postgres import PostgresService

_THIS_MACHINE = ("localhost", "127.0.0.1")


def template_for(
    server: PostgresService | None, variables: Iterable[str], version: Contract, store: Store, later: Sequence[Contract]
) -> Template:
    """`server` is the service of `docker.database`, and `variables` are those that the agents' services have."""
    if not server or store in version.stores_in_volume:
        return make_template(version, store, later)
    from ...stores.postgres.server import PostgresTemplate  # SQLAlchemy is slow to import

    makes_its_own = store.keys.schema_file or store.keys.setup
    source = "" if makes_its_own else server.copy_fleets_database(variables, store.name if store.is_named else None)
    return PostgresTemplate(version, store, server.url, later, source=source)


def seen_from_containers(
    contract: Contract, store: Store, here: Location, data_dir: str, expose: Callable[[int], str]
) -> Location:
    if store in contract.stores_in_volume:
        return sqlite_at(f"{data_dir}/{setting(contract, store, store.file)}")
    if store.speaks_sql and contract.docker and contract.docker.database:
        return _moved(here, f"{contract.docker.database}:{POSTGRES_PORT}")
    if store.kind == "kv":
        return here
    address = tcp_address(members_of(store, here))
    if not address or address.host == "::1":
        raise CannotTell(f"{store.key('server')}: containers need it over TCP and IPv4, or else docker.database")
    return _moved(here, expose(address.port)) if address.host in _THIS_MACHINE else here


def _moved(location: Location, address: str) -> Location:
    url = urlsplit(location.url)
    login, at, _ = url.netloc.rpartition("@")
    options = [option for option in url.query.split("&") if not option.startswith(("host=", "port="))]
    return location._replace(url=url._replace(netloc=f"{login}{at}{address}", query="&".join(options)).geturl())
