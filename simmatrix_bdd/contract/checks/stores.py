"""Checks of the stores: keys that go together, names that must differ, and what `db` has."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Any

from .. import placeholders
from ..files import file_problem
from ..keys.fleet import Contract
from ..keys.stores import JOINED, MAIN, MEMBERS, Store
from ..problems import Problem, Where, did_you_mean

_NOUNS = {
    "file": "a SQLite file",
    "server": "a PostgreSQL database",
    "kv": "a key-value bucket",
    "redis": "a Redis",
    "start": "a server of which only the port is known",
    "read": "only read",
}


def check_stores(contract: Contract) -> Iterator[Problem]:
    if MAIN in contract.databases and "database" in contract.model_fields_set:
        yield Problem(("databases", MAIN), f'"{MAIN}" is the store under database; wanted another name')
    for store in contract.stores.values():
        if len(kinds := store.kinds) > 1:
            yield Problem((*store.where, kinds[1]), f"both {kinds[0]} and {kinds[1]} are given; wanted one of them")
        else:
            yield from _sql_store(contract, store) if store.speaks_sql else _other_store(contract, store)
        for name, selects in store.keys.queries.items():
            if len(selects) > 1 and name not in JOINED:
                message = f"got a list, wanted one SELECT; only {', '.join(JOINED)} may have several"
                yield Problem((*store.where, "queries", name), message)
        if store.keys.address and not store.keys.start and not store.keys.redis:
            yield Problem((*store.where, "address"), "address goes with start or redis", missing="start")
    yield from _clashes(contract)
    yield from _needed_queries(contract)


def _sql_store(contract: Contract, store: Store) -> Iterator[Problem]:
    server, schema, file = store.keys.server, store.keys.schema_file, PurePath(store.file)
    if server and not re.match(r"postgres(ql)?(\+\w+)?://|\{", server):
        hint = " (Redis is redis: true, and other servers are described by start and read)"
        yield Problem((*store.where, "server"), f"wanted a URL that starts with postgresql://{hint}")
    if file.is_absolute() or ".." in file.parts or not file.name:
        yield Problem((*store.where, "file"), f'got "{store.file}", wanted a file name under the case\'s folder')
    if schema and (problem := _schema_problem(contract, schema)):
        yield Problem((*store.where, "schema"), problem)


def _schema_problem(contract: Contract, schema: str) -> str | None:
    try:
        name = placeholders.fill_text(schema, {"env": os.environ, "contract_dir": str(contract.folder)})
    except placeholders.PlaceholderError:  # its variable may be set only where the fleet runs
        return None
    return file_problem(contract.folder, name, as_text=True)


def _other_store(contract: Contract, store: Store) -> Iterator[Problem]:
    keys, where = store.keys, store.where
    if keys.schema_file:
        yield Problem((*where, "schema"), f"a schema is for SQLite and PostgreSQL, and this store has {store.kind}")
    if keys.kv and keys.setup:
        yield Problem((*where, "setup"), "a bucket has no setup; bus.buckets makes an empty one")
    if keys.kv and not contract.bus.jetstream:
        yield Problem((*where, "kv"), "a bucket needs bus.jetstream: true", missing="jetstream")
    if keys.start and keys.queries and not keys.read:
        yield Problem((*where, "queries"), "these run over what read prints; wanted read", missing="read")
    for key, command in (("start", keys.start), ("read", keys.read)):
        if len(command) == 1 and " " in command[0] and "/" not in command[0].split()[0]:
            yield Problem((*where, key), f'got "{command[0]}", wanted a list of arguments')
    texts = [*keys.start, *keys.env.values()]
    has_port = "port" in placeholders.used_in(texts) or ("db", store.name, "port") in placeholders.paths_in(texts)
    if keys.start and not has_port:
        message = "wanted {{ port }} here or in its env: each case's server listens on a port of its own"
        yield Problem((*where, "start"), message)


def _clashes(contract: Contract) -> Iterator[Problem]:
    queries: dict[str, Store] = {}
    places: dict[object, Store] = {}
    for store in contract.stores.values():
        for name in store.query_names:
            if (first := queries.setdefault(name, store)) is not store and name not in JOINED:
                where = (*store.where, "queries", name) if name in store.keys.queries else store.where
                rule = f"only {', '.join(JOINED)} may stand in several stores"
                yield Problem(where, f'{first.key()} has a query "{name}" too; {rule}')
        place = PurePath(store.file.lower()) if store.kind == "file" else store.keys.kv
        if place and (first := places.setdefault(place, store)) is not store:
            yield Problem((*store.where, store.kind), f"{first.key()} is the same {store.kind}; wanted each once")


def _needed_queries(contract: Contract) -> Iterator[Problem]:
    needed = {"entities": "the correlator", "evidence": "the correlator"} if contract.window else {}
    if storing := [name for name, agent in contract.agents.items() if any(h.stores for h in agent.all_handlers)]:
        needed["records"] = f"{storing[0]}, which stores,"
    where = ("databases",) if contract.databases else ("database", "queries")
    for query, user in needed.items():
        if not contract.stores_with(query):
            yield Problem(where, f'{user} needs the query "{query}"', missing="queries")


def store_templates(store: Store) -> Iterator[tuple[Where, Any, tuple[str, ...]]]:
    """Its keys that may hold placeholders, each with those that it knows."""
    keys = store.keys
    commands = {"setup": keys.setup, "start": keys.start, "read": keys.read, "env": keys.env}
    yield store.where, commands, (*placeholders.PLACES, "port") if keys.start else placeholders.PLACES
    yield store.where, {"file": keys.file, "server": keys.server, "schema": keys.schema_file}, ("env", "contract_dir")


def check_store_placeholder(contract: Contract, where: Where, name: str, text: str) -> Iterator[Problem]:
    """Of `db`, `db_url` and `db_path`."""
    if name != "db":
        sql = [store for store in contract.stores.values() if store.speaks_sql]
        if not any(store.name == MAIN or where[: len(store.where)] == store.where for store in sql):
            wanted = f"wanted db.NAME.{name.removeprefix('db_')}"
            message = f'"{name}" is of the SQL database under "database", and there is none; {wanted}'
            yield Problem(where, message, missing="database")
        return
    for _, *members in sorted(path for path in placeholders.paths_in([text]) if path[0] == "db"):
        if problem := _member_problem(contract, members):
            yield Problem(where, problem, missing="databases")


def _member_problem(contract: Contract, members: list[str]) -> str | None:
    if not members:
        return 'the placeholder "db" needs the name of a store, as in db.NAME.url'
    if (name := members[0]) not in contract.stores:
        return _unknown_store(name, contract.stores)
    kind = contract.stores[name].kind
    if members[1:] and members[1] in MEMBERS[kind]:
        return None
    offered = ", ".join(MEMBERS[kind]) or "nothing"
    return f'"db.{".".join(members[:2])}" has no value: {name} is {_NOUNS[kind]}, so db.{name} has {offered}'


def _unknown_store(name: str, known: Collection[str]) -> str:
    if dashed := [other for other in known if other.startswith((f"{name}-", f"{name}."))]:
        return f"a name with '-' or '.' goes in brackets: db['{dashed[0]}']"
    return f'unknown store "{name}" in "db.{name}"; {did_you_mean(name, known)}'
