"""Derives the settings of an instance's container from the one that Compose created for its service.

Compose has worked out what every key of the service means, once for the run. A case only changes what makes the copy
one instance of one case: its variables, its volumes, and where the broker's names lead.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from .client import Json


@dataclass(frozen=True)
class Storage:
    data_volume: str
    data_dir: str
    database_files: list[str]
    """Under `data_dir`."""
    replaced: frozenset[str]
    """The volumes and folders that some service has at `data_dir`. The case's volume takes their place everywhere."""
    own_volume: Callable[[str], str]
    """The case's own volume in place of a named one."""
    mirror: str | None
    """A second path to the case's volume: that of the case's folder on this machine."""

    def hides_database(self, target: str) -> bool:
        path = PurePosixPath(target)
        files = [PurePosixPath(self.data_dir, file) for file in ("", *self.database_files)]
        return path.is_relative_to(self.data_dir) and any(file.is_relative_to(path) for file in files)


def mounts_of(model: Json) -> Iterator[tuple[str, str]]:
    """The source and the target of each, as written."""
    for bind in model["HostConfig"].get("Binds") or []:
        source, target, *_ = bind.split(":")
        yield source, target
    for mount in model["HostConfig"].get("Mounts") or []:
        yield mount.get("Source", ""), mount["Target"]


def clone_config(
    model: Json, variables: Mapping[str, str], storage: Storage, aliases: list[str], links: Mapping[str, str]
) -> Json:
    """`model` is what inspecting the service's container gives. `links` leads names to containers."""
    config, host = model["Config"], model["HostConfig"]
    network = next(iter(model["NetworkSettings"]["Networks"]))
    env = {"PYTHONUNBUFFERED": "1"} | dict(entry.split("=", 1) for entry in config["Env"] or [] if "=" in entry)
    binds = [f"{storage.data_volume}:{storage.data_dir}"]
    for bind in host.get("Binds") or []:
        source, target, *options = bind.split(":")
        if not storage.hides_database(target):
            binds.append(":".join([_source(source, storage), target, *options]))
    mounts = [{"Type": "volume", "Source": storage.data_volume, "Target": storage.mirror}] if storage.mirror else []
    for mount in host.get("Mounts") or []:
        if not storage.hides_database(mount["Target"]):
            source = _source(mount.get("Source", ""), storage)
            plain = {"Type": "volume", "Target": mount["Target"], "ReadOnly": mount.get("ReadOnly", False)}
            mounts.append((plain if source == storage.data_volume else mount) | {"Source": source})
    # An entry in /etc/hosts would win over a link, and might lead to somebody's live broker.
    hosts = [entry for entry in host.get("ExtraHosts") or [] if entry.partition(":")[0].lower() not in links]
    endpoint = {"Aliases": aliases, "Links": [f"{container}:{name}" for name, container in links.items()]}
    return dict(config) | {
        "Image": model["Image"],
        "Hostname": "" if model["Id"].startswith(config["Hostname"]) else config["Hostname"],
        "Env": [f"{key}={value}" for key, value in {**env, **variables}.items()],
        "Labels": {key: value for key, value in config["Labels"].items() if not key.startswith("com.docker.compose.")},
        "Healthcheck": {"Test": ["NONE"]},
        "HostConfig": host | {"Binds": binds, "Mounts": mounts, "ExtraHosts": hosts, "LogConfig": {"Type": "none"}},
        "NetworkingConfig": {"EndpointsConfig": {network: endpoint}},
    }


def _source(source: str, storage: Storage) -> str:
    if source in storage.replaced:
        return storage.data_volume
    return storage.own_volume(source) if source and not source.startswith("/") else source
