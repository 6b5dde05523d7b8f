"""Finds the databases in the agents' variables, and what to set those to so that each case has its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from ...contract.secret_values import says_secret
from .service import Service, is_for_a_host

_URL = re.compile(r"(?P<scheme>(jdbc:)?postgres(ql)?(\+\w+)?)://(.*@)?(?P<host>[^/?:]*)[^/?]*/?(?P<name>[^?]*)")
_STORE_URL = re.compile(r"(jdbc:)?(postgres|mysql|mariadb|mongodb|redis)[\w+]*://|(?i:host=.*\b(dbname|database)=)")
_STORE_HOST = re.compile(r"(\w+_)?(DB|DATABASE|POSTGRES(QL)?|PG|MYSQL|MONGO(DB)?|REDIS)_*HOST")
_KEYWORD = re.compile(r"(?:^|[;\s])(?:dbname|database)=([\w-]+)", re.IGNORECASE)
_NAME_VARIABLE = re.compile(r"(\w+_)?((POSTGRES(QL)?|PG|DB)_*(DB|DATABASE|(DB_?)?NAME)|DATABASE(_+NAME)?)")
_SQLITE = re.compile(r"(?P<scheme>sqlite3?(\+\w+)?:///|file:)?(?P<path>[^:?\s]+\.(db|sqlite3?))(\?.*)?")
_HARMLESS_OPTION = re.compile(r"(?<=[?&\s])(?:sslmode|schema|search_path|currentSchema)=[\w,-]+")


@dataclass(frozen=True)
class Database:
    name: str
    """Of a database of the PostgreSQL service, or else a SQLite file's path."""
    volume: str | None = None
    """For SQLite: what is mounted where the file lies, or else the service that has it."""


@dataclass(frozen=True)
class Use:
    """One variable of one agent."""

    variable: str
    database: Database
    template: str
    """With `DB` in place of the store's placeholder."""

    def value(self, placeholder: str) -> str:
        return self.template.replace("{{ DB.", f"{{{{ {placeholder}.")


def uses_of(agent: Service, postgres: Service | None, others: list[Service]) -> Iterator[Use]:
    """`others` are the services that keep data too."""
    for variable, value in agent.env.items():
        if (file := _SQLITE.fullmatch(value)) and not says_secret(variable) and "HOST" not in variable.upper():
            database = Database(file["path"], _volume_of(agent, file["path"]))
            yield Use(variable, database, (file["scheme"] or "") + "{{ DB.path }}")
        elif postgres and postgres.is_named_in(value) and (found := _connection(value, postgres)):
            yield Use(variable, Database(found[0] or _usual_database(postgres)), found[1])
        elif postgres and _NAME_VARIABLE.fullmatch(variable.upper()) and _is_of(postgres, agent, variable, others):
            yield Use(variable, Database(value), "{{ DB.name }}")


def outside_variables(agent: Service) -> list[str]:
    """Those that name a store which is no service. A run must not write there unasked."""
    services = [Service(name, agent.model) for name in agent.model["services"]]
    return [
        name
        for name, value in agent.env.items()
        if (_STORE_URL.match(value) or _STORE_HOST.fullmatch(name.upper()))
        and not any(service.is_named_in(value) for service in services)
    ]


def _connection(value: str, postgres: Service) -> tuple[str, str] | None:
    """The database that a connection string names, and a template for a string of the same form."""
    if url := _URL.match(value):
        if url["host"] not in postgres.hosts:
            return None
        options = _HARMLESS_OPTION.findall(value[url.end() :])
        if url["scheme"].startswith("jdbc:"):
            start = "jdbc:postgresql://{{ DB.host }}:{{ DB.port }}/{{ DB.name }}"
            options += ["user={{ DB.user | urlencode }}", "password={{ DB.password | urlencode }}"]
        elif url["scheme"] == "postgresql":
            start = "{{ DB.url }}"
        else:
            start = f"{{{{ DB.url | replace('postgresql:', '{url['scheme']}:', 1) }}}}"
        return unquote(url["name"]), "?".join(filter(None, [start, "&".join(options)]))
    if not (keyword := _KEYWORD.search(value)):
        return None
    if keyword[0].lower().strip("; ").startswith("database"):
        return keyword[1], "Host={{ DB.host }};Database={{ DB.name }};Username={{ DB.user }};Password={{ DB.password }}"
    login = "host={{ DB.host }} dbname={{ DB.name }} user={{ DB.user }} password='{{ DB.password }}'"
    return keyword[1], " ".join([login, *_HARMLESS_OPTION.findall(re.sub(r"password=('.*'|\S+)", "", value))])


def _is_of(postgres: Service, agent: Service, variable: str, others: list[Service]) -> bool:
    """Whether a database's name is meant for that server. DB_NAME goes with DB_HOST."""
    prefix = re.sub(r"_*(DB_?NAME|DATABASE|NAME|DB)$", "", variable.upper()) or "D"
    hosts = [value for name, value in agent.env.items() if name.upper().startswith(prefix) and is_for_a_host(name)]
    if any(other.is_named_in(host) for other in others for host in hosts):
        return False
    is_its_own = agent.env[variable] == _usual_database(postgres)
    is_the_only_one = not hosts and not any(map(agent.uses, others))
    return any(map(postgres.is_named_in, hosts)) or (agent.uses(postgres) and (is_its_own or is_the_only_one))


def _usual_database(postgres: Service) -> str:
    return postgres.env.get("POSTGRES_DB") or postgres.env.get("POSTGRES_USER") or "postgres"


def _volume_of(agent: Service, path: str) -> str:
    mounts = [mount for mount in agent.keys.get("volumes", []) if PurePosixPath(path).is_relative_to(mount["target"])]
    return str(mounts[-1].get("source") or agent.name) if mounts else agent.name
