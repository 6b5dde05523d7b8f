"""Tells the broker, PostgreSQL and the support services from the agents."""

import re
from dataclasses import dataclass
from typing import Any

from ...backends.docker.compose.project import is_job
from ...backends.docker.redis import REDIS_IMAGE
from .service import Service

_BROKER = re.compile(r"nats(-server|-streaming)?")
_POSTGRES = re.compile(r"postgres(ql)?|postgis|pgvector|timescaledb(-ha)?")
_STORE = re.compile(
    r"redis(-stack(-server)?)?|valkey|keydb|dragonfly|memcached|mongo(db)?|mysql|mariadb|cockroach|cassandra|scylla"
    r"|elasticsearch|opensearch|clickhouse(-server)?|influxdb|neo4j|etcd|minio|qdrant"
)
_TOOL = re.compile(
    r"\b(nginx|traefik|caddy|haproxy|envoy|prometheus|grafana|jaeger|loki|tempo|otel|opentelemetry|exporter|surveyor"
    r"|adminer|pgadmin4?|kibana|nui|ui|frontend|nats-box|natscli|nats-top|tests?|e2e|k6)\b"
)
_JOB = re.compile(r"\b(migrat(e|ions?|or)|flyway|liquibase|dbmate|seed(er)?|init|setup)\b")
_ABOUT_THE_BUS = re.compile(r"\b(nats|natscli|jetstream|js|streams?|buckets?|kv)\b")


@dataclass
class Roles:
    brokers: list[Service]
    postgres: list[Service]
    """The one that most agents use comes first."""
    agents: list[Service]
    support: list[Service]
    stores: list[Service]
    """Those of `support` that keep data."""
    bus_jobs: list[Service]
    """They prepare the broker, which no support service can reach."""
    left_out: list[Service]

    @property
    def redis(self) -> list[Service]:
        """Those of `stores` that an agent uses, and of which each case can have its own."""
        servers = [each for each in self.stores if REDIS_IMAGE.fullmatch(each.image) or _runs_redis(each)]
        return [server for server in servers if any(agent.uses(server) for agent in self.agents)]


def find_roles(model: dict[str, Any]) -> Roles:
    services = [Service(name, model) for name in model.get("services") or {}]
    rest = services[:]

    def take(chosen: list[Service]) -> list[Service]:
        rest[:] = [each for each in rest if each not in chosen]
        return chosen

    brokers = take([each for each in rest if _is_broker(each, services)])
    jobs = take([each for each in rest if _is_job(each)])
    postgres = take([each for each in rest if _is_postgres(each, brokers)])
    stores = take([each for each in rest if _STORE.fullmatch(each.image or each.name) or _runs_redis(each)])
    agents = take([each for each in rest if _is_agent(each, brokers)])
    for servers in (brokers, postgres):
        servers.sort(key=lambda server: -sum(agent.uses(server) for agent in agents))
    bus_jobs = [job for job in jobs if _ABOUT_THE_BUS.search(_words(job)) and _speaks_nats(job, brokers)]
    support = [*postgres[1:], *stores, *(job for job in jobs if job not in bus_jobs)]
    while needed := [each for each in rest if _is_needed(each, [*agents, *support], [*brokers, *agents])]:
        support += take(needed)
    return Roles(brokers, postgres, agents, support, [*postgres[1:], *stores], bus_jobs, rest)


def _words(service: Service) -> str:
    return f"{service.name} {service.image}".lower().replace("_", "-")


def _is_broker(service: Service, services: list[Service]) -> bool:
    urls = [value for other in services for value in other.env.values() if value.startswith("nats://")]
    runs_it = _BROKER.fullmatch(service.image) or re.match(r"(\S*/)?nats-server\b", service.command)
    is_called = any(re.search(rf"(//|@){re.escape(host)}(:\d+)?(,|$)", url) for host in service.hosts for url in urls)
    return bool(runs_it or is_called or _BROKER.fullmatch(service.name) or 4222 in service.ports)


def _runs_redis(service: Service) -> bool:
    return bool(re.match(r"(\S*/)?(redis|valkey)-server\b", service.command))


def _is_job(service: Service) -> bool:
    makes_streams = re.search(r"\bnats .*\b(stream|str|kv) (add|create)\b", service.command)
    return is_job(service.model["services"], service.name) or bool(makes_streams or _JOB.search(_words(service)))


def _is_postgres(service: Service, brokers: list[Service]) -> bool:
    """Agents often have the server's variables too."""
    has_its_variables = any(name.startswith("POSTGRES_PASSWORD") for name in service.env)
    looks_like_it = 5432 in service.ports or bool(re.fullmatch(r"postgres(ql)?|pg|db|database", service.name))
    is_own_build = has_its_variables and looks_like_it and not any(map(service.uses, brokers))
    return bool(_POSTGRES.fullmatch(service.image)) or is_own_build


def _speaks_nats(service: Service, brokers: list[Service]) -> bool:
    has_variable = any("NATS" in name.upper() or "nats://" in value for name, value in service.env.items())
    return has_variable or any(map(service.uses, brokers)) or service.image in ("nats-box", "natscli")


def _is_agent(service: Service, brokers: list[Service]) -> bool:
    """A service that is built here may have its broker's address in its code."""
    if _speaks_nats(service, brokers):
        return service.is_built or not _TOOL.search(_words(service))
    return service.is_built and not _TOOL.search(_words(service))


def _is_needed(service: Service, users: list[Service], out_of_reach: list[Service]) -> bool:
    return any(user.uses(service) for user in users) and not any(map(service.uses, out_of_reach))
