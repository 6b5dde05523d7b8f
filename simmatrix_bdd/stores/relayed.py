"""Says which stores are reached through a relay, and what follows the protocol of each."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing

from .base import CaseDatabase
from .redis.database import RedisStore
from .server_store import ServerStore


def _postgres(name: str, databases: Mapping[str, CaseDatabase]) -> ServerStore:
    from .postgres.conversation import PostgresConversation  # SQLAlchemy is slow to import
    from .postgres.relayed import RelayedPostgres

    return RelayedPostgres(name, databases, PostgresConversation)


_BY_SCHEME: dict[str, Callable[[str, Mapping[str, CaseDatabase]], ServerStore]] = {
    "postgresql": _postgres,
    "redis": RedisStore,
}
"""By the URL, and not by the store's keys, since `docker.database` puts PostgreSQL in the place of a file."""


def server_stores(databases: Mapping[str, CaseDatabase], undo: ExitStack) -> dict[str, ServerStore]:
    kinds = {name: _BY_SCHEME.get(database.url.partition(":")[0]) for name, database in databases.items()}
    return {name: undo.enter_context(closing(kind(name, databases))) for name, kind in kinds.items() if kind}
