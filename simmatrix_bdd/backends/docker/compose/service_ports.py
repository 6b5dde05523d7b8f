"""Finds the port of a container for which the contract names none."""

from collections.abc import Iterable, Mapping

from ....contract import Contract
from ....contract.placeholders import used_in
from ....errors import CannotTell
from ..engine.client import Json


def service_ports(contract: Contract, services: Mapping[str, Json], models: Mapping[str, Json]) -> dict[str, int]:
    """By agent, for those that are called and have {{ port }} only in `command`, which a container does not run."""
    found = {}
    for name in sorted(contract.listeners):
        agent = contract.agents[name]
        if not agent.service or agent.port or "port" in used_in((contract.env | agent.env).values()):
            continue
        ports = declared_ports(services[agent.service]) or _tcp(
            models[agent.service]["Config"].get("ExposedPorts") or {}
        )
        if len(ports) != 1 or not ports[0].isdigit():
            has = f"the ports {', '.join(ports)}" if ports else "no port under ports or expose"
            raise CannotTell(
                f'agents.{name}: the service "{agent.service}" has {has}, so where its container listens is not known. '
                f'Give the service one port under expose, or give {name} "port: NUMBER" or {{{{ port }}}} in its env'
            )
        found[name] = int(ports[0])
    return found


def declared_ports(service: Json) -> list[str]:
    published = [f"{port['target']}/{port.get('protocol', 'tcp')}" for port in service.get("ports", [])]
    return _tcp([*published, *map(str, service.get("expose", []))])


def _tcp(ports: Iterable[str]) -> list[str]:
    parts = [port.partition("/") for port in ports]
    return sorted({number for number, _, protocol in parts if protocol in ("", "tcp")})
