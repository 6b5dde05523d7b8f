"""A case's PostgreSQL database as its relays see it: where the server is, and how it wants to be spoken to."""

from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit

from ...contract.keys.values import HostAndPort
from ...network.conversation import Line
from ..base import CaseDatabase
from ..locations import Location
from ..server_store import Caller, ServerStore, StoreConversation
from .server import PostgresDatabase

_FOR_THE_RELAY = ("host", "port", "service", "ssl", "channel_binding", "require_auth", "requirepeer", "load_balance")
"""The beginnings of the options that say where the server is, and how to secure the way to it."""


class RelayedPostgres(ServerStore):
    def __init__(
        self,
        name: str,
        databases: Mapping[str, CaseDatabase],
        conversation: "Callable[[Line, Caller, RelayedPostgres], StoreConversation]",
    ) -> None:
        super().__init__(name, databases)
        self._conversation = conversation
        own = {store: database for store, database in databases.items() if isinstance(database, PostgresDatabase)}
        self._database = own[name]
        self._template = template = own[name].template
        self.stores = {database.name: (store, database) for store, database in own.items()}
        """By the name of each one's database, since an agent may reach several at one address."""
        self.host, self.tls = template.route.host, template.route.tls
        self.needs_gss = template.route.settings.get("gssencmode") == "require"
        self.on_cancel: dict[bytes, Callable[[], None]] = {}
        """For each connection, by the key that cancels its statement."""
        self.watch: Callable[[str, str, Iterable[bytes]], None] | None = None
        """Gets the store, the text and the values of each statement."""

    @property
    def address(self) -> HostAndPort | str:
        return self._template.route.address

    def location_at(self, relay: str) -> Location:
        """A wish for TLS stays, but the relay's certificate is the run's own."""
        url = urlsplit(super().location_at(relay).url)
        given = [option for option in url.query.split("&") if option]
        options = [option for option in given if not option.startswith(_FOR_THE_RELAY)]
        if any(option.startswith("sslmode=") for option in given):
            options.append("sslmode=require" if self.tls else "sslmode=disable")
        return Location(url=url._replace(query="&".join(options)).geturl())

    def converse(self, caller: Caller, line: Line) -> StoreConversation:
        return self._conversation(line, caller, self)

    def is_bypassed(self) -> bool:
        sessions = self._template.sessions_of(self._database.name)
        return sessions > self._database.own_connections + self._database.relayed_connections

    def is_blocked(self, pid: int) -> bool:
        return self._template.waits_for_a_client(pid)
