"""On which hosts the agents run, as a step says it."""

from collections.abc import Sequence
from typing import Final, Literal

ONE_HOST: Final = "one host"
HOST_EACH: Final = "a host each"
Hosts = Sequence[Sequence[str]] | Literal["one host", "a host each"]


def hosts_text(hosts: Hosts) -> str:
    return hosts if isinstance(hosts, str) else " / ".join(", ".join(names) for names in hosts)
