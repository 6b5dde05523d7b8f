"""One service, as `docker compose config` gives it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...backends.docker.compose.project import names_of
from ...backends.docker.compose.service_ports import declared_ports

_USUAL_FOR_HTTP = (80, 3000, 5000, 8000, 8080)


@dataclass(frozen=True, eq=False)
class Service:
    name: str
    model: dict[str, Any]
    """Of the whole project."""

    @cached_property
    def keys(self) -> dict[str, Any]:
        return dict(self.model["services"][self.name])

    @property
    def image(self) -> str:
        """Without registry, owner and tag."""
        return str(re.split("[:@]", self.keys.get("image", "").rpartition("/")[2])[0])

    @property
    def is_built(self) -> bool:
        return "build" in self.keys

    @cached_property
    def env(self) -> dict[str, str]:
        return {name: value for name, value in (self.keys.get("environment") or {}).items() if value}

    @property
    def command(self) -> str:
        return " ".join([*(self.keys.get("entrypoint") or ()), *(self.keys.get("command") or ())])

    @cached_property
    def hosts(self) -> list[str]:
        return names_of(self.model["services"], self.name)

    @property
    def ports(self) -> list[int]:
        return [int(port) for port in declared_ports(self.keys) if port.isdigit()]

    @property
    def http_port(self) -> int | None:
        """Its only port, or the only one that looks meant for HTTP."""
        named = [port for port in self.ports if str(port) in (self.env.get("PORT"), self.env.get("HTTP_PORT"))]
        usual = [port for port in self.ports if port in _USUAL_FOR_HTTP]
        return next((ports[0] for ports in (self.ports, named, usual) if len(ports) == 1), None)

    @property
    def replicas(self) -> int:
        return int(self.keys.get("scale") or self.keys.get("deploy", {}).get("replicas") or 1)

    def is_named_in(self, text: str) -> bool:
        """As a host: alone, in a URL, in a list or after `host=`."""
        hosts = "|".join(map(re.escape, self.hosts))
        return bool(re.search(rf"(?:^|//|[@,=\s\"'])(?:{hosts})(?:$|:\d|[/,;?\s\"'])", text))

    def uses(self, other: "Service") -> bool:
        addresses = [value for name, value in self.env.items() if value not in other.hosts or is_for_a_host(name)]
        is_awaited = other.name in self.keys.get("depends_on", {})
        return other is not self and (is_awaited or any(map(other.is_named_in, [*addresses, self.command])))


def is_for_a_host(variable: str) -> bool:
    """`postgres` is a host in DB_HOST, and none in DB_USER."""
    return bool(re.search("HOST|ADDR|SERVER|URL|URI|ENDPOINT|BROKER|^NATS$|^REDIS$", variable.upper()))
