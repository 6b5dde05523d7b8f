"""The `database` and `databases` sections."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from ..problems import Where, dotted
from .bus import BucketName
from .section import Section
from .values import Address, Many, Name, Verbatim

MAIN = "main"
"""The name of the store under `database`."""
JOINED = ("records", "entities", "evidence")
"""The queries that may stand in several stores."""

Kind = Literal["file", "server", "kv", "redis", "start", "read"]
"""Each is named after the key that makes it."""
MEMBERS: dict[Kind, tuple[str, ...]] = {
    "file": ("url", "path", "name"),
    "server": ("url", "name", "host", "port", "user", "password"),
    "kv": ("name",),
    "redis": ("url", "host", "port"),
    "start": ("host", "port", "path"),
    "read": (),
}
"""What the placeholder `db.NAME` has."""


class Database(Section):
    file: str = "fleet.db"
    """A SQLite file under the case's folder, fresh each time. Under `databases` the default is NAME.db."""
    server: str | None = None
    """Instead of `file`: a PostgreSQL URL. Every case gets a database of its own there."""
    kv: BucketName | None = None
    """Instead of `file`: a NATS key-value bucket. It is a query of the store's name, with `key` and `value`."""
    redis: bool = False
    """Instead of `file`: an empty Redis for each case. It is a query of the store's name: `key`, `type`, `value`."""
    start: Many[Verbatim] = ()
    """Instead of `file`: a command that runs a server at {{ port }}, in an empty folder, for one case."""
    read: Many[Verbatim] = ()
    """Instead of `file`: a command that prints JSON objects. They are the rows of a query of the store's name."""
    address: Address | None = None
    """With `redis` or `start`: an address that the agents' code fixes, such as localhost:6379. It leads there."""
    schema_file: str | None = Field(default=None, alias="schema")
    """A SQL file, applied once to make the template that each case copies."""
    setup: Many[Verbatim] = ()
    """A command, run once to make the template that each case copies. For a store without SQL: run for each case."""
    env: dict[str, Verbatim] = Field(default_factory=dict)
    """Variables for its own `setup`, `start` and `read`."""
    queries: dict[Name, Annotated[Many[str], Field(min_length=1)]] = Field(default_factory=dict)
    """Named read-only SQL. `entities`, `evidence` and `records` have a fixed meaning, and may be lists of SELECTs."""


@dataclass(frozen=True, eq=False)
class Store:
    name: str
    where: Where
    keys: Database

    @property
    def kinds(self) -> list[Kind]:
        """All that its keys ask for. More than one is a mistake."""
        keys = self.keys
        asked: dict[Kind, object] = {"file": "file" in keys.model_fields_set, "server": keys.server, "kv": keys.kv}
        asked["redis"] = keys.redis
        asked["start" if keys.start else "read"] = keys.start or keys.read
        return [kind for kind, given in asked.items() if given]

    @cached_property
    def kind(self) -> Kind:
        return self.kinds[-1] if self.kinds else "file"

    @property
    def speaks_sql(self) -> bool:
        return self.kind in ("file", "server")

    @property
    def is_named(self) -> bool:
        return self.where[0] == "databases"

    @property
    def file(self) -> str:
        return f"{self.name}.db" if self.is_named and "file" not in self.keys.model_fields_set else self.keys.file

    @property
    def is_one_table(self) -> bool:
        """A bucket, a Redis, or what `read` prints."""
        return bool(self.keys.kv or self.keys.redis or self.keys.read)

    @property
    def query_names(self) -> list[str]:
        """Its one table is a query by itself, unless one under `queries` takes that name."""
        own = [self.name] if self.is_one_table else []
        return list(dict.fromkeys([*own, *self.keys.queries]))

    def obstacle(self, backend: str) -> str | None:
        if backend == "in-process" and self.kind in ("start", "read"):
            return f"{self.key(self.kind)} needs @process"
        if backend == "docker" and self.kind == "read":
            return f"{self.key('read')} runs on this machine, and does not see what containers write: use @process"
        if backend != "process" and self.keys.address:
            return f"{self.key('address')} needs @process"
        return None

    def key(self, *path: str) -> str:
        """As messages name it, such as databases.orders.schema."""
        return dotted((*self.where, *path))
