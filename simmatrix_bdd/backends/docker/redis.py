"""Redis in a container, from the image of a support service.

The service's own container is left alone: it may have the user's data mounted, and cases that are open at once could
not share it.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from docker import APIClient

from ...contract.keys.stores import Store
from ...history.output.text import last_output
from ..redis_servers import KEEP_NOTHING, PROGRAMS
from .engine.client import Json
from .engine.container import Container

REDIS_IMAGE = re.compile(r"redis(-stack(-server)?)?|valkey")
REDIS_PORT = 6379
_PORT = f"{REDIS_PORT}/tcp"


def service_for(store: Store, support: Mapping[str, Json]) -> str | None:
    """`support` has each service's container. Of those that run Redis, the one with the store's name comes first."""
    found = [name for name, model in support.items() if _program(model) or REDIS_IMAGE.fullmatch(_image(model))]
    return store.name if store.name in found else next(iter(found), None)


def _image(model: Json) -> str:
    return str(re.split("[:@]", model["Config"]["Image"].rpartition("/")[2])[0])


def _program(model: Json) -> list[str]:
    """Its entry point and its command, as far as the server's name."""
    words = [*(model["Config"].get("Entrypoint") or ()), *(model["Config"].get("Cmd") or ())]
    return next((words[: place + 1] for place, word in enumerate(words) if PurePosixPath(word).name in PROGRAMS), [])


class ContainerRedis:
    def __init__(self, api: APIClient, name: str, model: Json, network: str, labels: Json) -> None:
        self._log = bytearray()
        config = {
            "Image": model["Image"],
            "Entrypoint": _program(model) or ["valkey-server" if _image(model) == "valkey" else "redis-server"],
            "Cmd": ["--protected-mode", "no", *KEEP_NOTHING],
            "Labels": labels,
            "Healthcheck": {"Test": ["NONE"]},
            "ExposedPorts": {_PORT: {}},
            "HostConfig": {
                "NetworkMode": network,
                "LogConfig": {"Type": "none"},
                "PortBindings": {_PORT: [{"HostIp": "127.0.0.1", "HostPort": ""}]},
            },
        }
        self._container = Container(api, name, config, self._log.extend)
        self._container.start()

    @property
    def port(self) -> int:
        """0 if it has ended at once."""
        published = (self._container.network["Ports"] or {}).get(_PORT)
        return int(published[0]["HostPort"]) if published else 0

    def how_it_ended(self) -> str | None:
        if (status := self._container.status) is None:
            return None
        return f"exited with status {status}. {last_output(bytes(self._log).decode(errors='replace'))}"

    def close(self) -> None:
        self._container.remove()
