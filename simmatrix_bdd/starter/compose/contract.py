"""Puts the contract together."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any

from ...contract.keys.claims import HISTORY_TABLES
from ...contract.keys.stores import JOINED
from ...errors import CannotTell
from .bus import bus_keys, bus_variables
from .redis import redis_variables
from .roles import Roles, find_roles
from .service import Service
from .stores import Database, Use, outside_variables, uses_of
from .text import Unknown, yaml_lines

_PAYLOAD = 'payload: {id: "{{ id }}"}'
_OUTSIDE = Unknown("the address of a service or of a store of the contract; now it leads outside the Compose files")


def contract_text(fleet: str, files: list[str], model: dict[str, Any]) -> str:
    """`files` are as the contract names them, and `model` is Compose's reading of them."""
    roles = find_roles(model)
    if not roles.agents:
        raise CannotTell(
            f"{', '.join(files)}: no service is built here or uses NATS, so there is no agent and nothing was written. "
            "For services under a profile, set COMPOSE_PROFILES; for those of another file, add another --from"
        )
    postgres = next(iter(roles.postgres), None)
    uses = {agent: list(uses_of(agent, postgres, roles.stores)) for agent in roles.agents}
    stores = _store_names(list(dict.fromkeys(use.database for own in uses.values() for use in own)), postgres)
    names = _agent_names(roles.agents)
    agents = {names[agent]: _agent(agent, roles, uses[agent], stores) for agent in roles.agents}
    described = _stores(stores, postgres)
    for server in roles.redis:
        name = _name(server.name, ["main", *stores.values(), *HISTORY_TABLES, *JOINED])
        described["databases"] = described.get("databases", {}) | {name: {"redis": True}}
        for agent in roles.agents:
            variables = redis_variables(agent, server, _placeholder(name), is_the_only_one=len(roles.redis) == 1)
            agents[names[agent]]["env"] |= variables
    keys = {
        "version": 1,
        "fleet": _name(fleet, ()),
        "backend": "docker",
        "docker": _docker(files, roles, stores),
        "bus": _bus(roles),
        "env": _take_shared_variables(list(agents.values())),
        **described,
        "signal": _signal(agents),
        "agents": {name: _given(agent) for name, agent in agents.items()},
        "survives": ["duplicates", "crashes"],
    }
    if postgres and not any(map(_is_on_server, stores)) and not any(a.uses(postgres) for a in roles.agents):
        keys["env"] = keys["env"] | _unknown_variable(postgres)
    has_both = "database" in keys and "databases" in keys  # then even an empty `database` has to be written
    written = {key: value for key, value in keys.items() if value or (key == "database" and has_both)}
    return "".join(f"{line}\n" for line in [*yaml_lines(written), *_notes(roles)])


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _name(text: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("_.-") or "fleet"
    while name in (*taken, "none", "agents"):
        name += "_"
    return name


def _agent_names(agents: list[Service]) -> dict[Service, str]:
    """`worker-1` would also be an instance of `worker`."""
    names: dict[Service, str] = {}
    for agent in agents:
        is_like_an_instance = any(re.fullmatch(rf"{re.escape(other.name)}-\d+", agent.name) for other in agents)
        names[agent] = _name("_".join(agent.name.rsplit("-", 1)) if is_like_an_instance else agent.name, names.values())
    return names


def _is_on_server(database: Database) -> bool:
    return database.volume is None


def _store_names(databases: list[Database], postgres: Service | None) -> dict[Database, str]:
    """A store that has the name of a database of the service starts as a copy of it."""
    if len(databases) == 1 and _is_on_server(databases[0]) == bool(postgres):
        return {databases[0]: "main"}
    names: dict[Database, str] = {}
    for database in sorted(databases, key=_is_on_server, reverse=True):
        wanted = database.name if _is_on_server(database) else PurePosixPath(database.name).stem
        names[database] = _name(wanted, names.values())
    return names


def _file_in_volume(stores: dict[Database, str], agents: list[Service]) -> PurePosixPath | None:
    """The one SQLite file, where it has a volume to itself. A job may make its tables there."""
    files = [PurePosixPath(database.name) for database in stores if not _is_on_server(database)]
    mounts = [mount for agent in agents for mount in agent.keys.get("volumes", []) if mount["type"] == "volume"]
    return files[0] if len(files) == 1 and any(mount["target"] == str(files[0].parent) for mount in mounts) else None


def _stores(stores: dict[Database, str], postgres: Service | None) -> dict[str, Any]:
    def keys(database: Database, name: str) -> dict[str, str]:
        if postgres and _is_on_server(database):
            return {"server": f"postgresql://{postgres.name}"} if len(stores) > 1 else {}
        file = PurePosixPath(database.name)
        return {"file": f"{name}{file.suffix}" if name != "main" else _name(file.name, ())}

    described = {name: keys(database, name) for database, name in stores.items()}
    return {"database": described["main"]} if list(described) == ["main"] else {"databases": described}


def _docker(files: list[str], roles: Roles, stores: dict[Database, str]) -> dict[str, Any]:
    no_broker = Unknown("the service that runs nats-server; if there is none, add a Compose file with one")
    file = _file_in_volume(stores, roles.agents)
    keys = {
        "compose": files if len(files) > 1 else files[0],
        "broker": roles.brokers[0].name if roles.brokers else no_broker,
        "database": roles.postgres[0].name if roles.postgres else None,
        "data_dir": str(file.parent) if file else None,
        "support": [service.name for service in roles.support],
    }
    return _given(keys)


def _bus(roles: Roles) -> dict[str, Any]:
    keys = bus_keys(roles.brokers) if roles.brokers else {}
    if roles.bus_jobs:
        hint = f"the streams that {_listed(roles.bus_jobs)} would make, such as {{ORDERS: orders.>}}; likewise buckets"
        keys |= {"jetstream": True, "streams": Unknown(hint)}
    return keys


def _agent(agent: Service, roles: Roles, uses: list[Use], stores: dict[Database, str]) -> dict[str, Any]:
    env: dict[str, str | Unknown] = dict(bus_variables(agent, roles.brokers))
    for use in uses:
        env[use.variable] = use.value(_placeholder(stores[use.database]))
    env |= dict.fromkeys(outside_variables(agent), _OUTSIDE)
    if roles.postgres and agent.uses(roles.postgres[0]) and not any(_is_on_server(use.database) for use in uses):
        env |= _unknown_variable(roles.postgres[0])
    instances = [1, 2] if agent.replicas > 1 else None
    return {"service": agent.name, "port": agent.http_port, "instances": instances, "env": env}


def _placeholder(store: str) -> str:
    return f"db.{store}" if store.isidentifier() else f"db['{store}']"


def _unknown_variable(postgres: Service) -> dict[str, Unknown]:
    """An agent that stays on the service's own database would be judged by an empty one."""
    hint = f'"{{{{ db_url }}}}", under the name of the variable by which the code finds {postgres.name}'
    return {"DATABASE_URL": Unknown(hint)}


def _take_shared_variables(agents: list[dict[str, Any]]) -> dict[str, Any]:
    """Those that all agents have alike move out of them."""
    first = agents[0]["env"]
    shared = {name: value for name, value in first.items() if all(each["env"].get(name) == value for each in agents)}
    for agent in agents:
        agent["env"] = {name: value for name, value in agent["env"].items() if name not in shared}
    return shared


def _signal(agents: dict[str, dict[str, Any]]) -> Unknown:
    doors = [name for name, agent in agents.items() if agent["port"]]
    door = next((name for name in doors if re.search("api|gateway|web|http", name)), next(iter(doors), None))
    way_in = f"agent: {door}, http: POST /orders" if door else "subject: orders.new"
    return Unknown(f"what sets the fleet going, such as {{{way_in}, {_PAYLOAD}}}")


def _notes(roles: Roles) -> Iterator[str]:
    if others := [store for store in roles.stores if store not in roles.redis]:
        yield f"# What is kept in {_listed(others)} is not compared, nor emptied between cases."
    if roles.brokers and roles.brokers[0].image == "nats-streaming":
        yield f"# {roles.brokers[0].name} is NATS Streaming. Only core NATS and JetStream are understood."
    if left_out := [*roles.brokers[1:], *roles.bus_jobs, *roles.left_out]:
        yield f"# Not started: {_listed(left_out)}."


def _listed(services: list[Service]) -> str:
    return ", ".join(service.name for service in services)
