"""Writes the override file that makes the user's Compose files safe to run for a test.

It takes away whatever would collide with a deployment of the same files, touch its data, or revive a stopped agent.
"""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath

from ..engine.client import LABEL, Json
from ..engine.data import SEED_VOLUME

NETWORK = "simmatrix"
POSTGRES_PORT = 5432
_MOST_RESTARTS = 9
"""The engine doubles the pause between them from 0.1s, so these take about a minute."""
_DROPPED = ("container_name", "network_mode", "links", "external_links", "mac_address", "scale")


def override_text(
    model: Json,
    run: str,
    aliases: Mapping[str, list[str]],
    images: Mapping[str, str],
    support: Mapping[str, list[str]],
    database: str | None,
) -> str:
    """`aliases` has an entry for each service in use, and `images` one for each whose image is built.

    `support` gives each support service's paths to the agents' data.
    """
    labels = {LABEL: run}
    lines = ["services:"]
    for name in dict.fromkeys([*aliases, *images]):
        service = model["services"][name]
        keys: dict[str, str] = {}
        if name in images:  # under the user's own name, a build would replace the image that they deploy
            keys |= {"image": _value(images[name]), "pull_policy": "never"}
            if "tags" in service.get("build", {}):
                keys["build"] = "{tags: !reset null}"
        if name in aliases:
            awaited = {other: how for other, how in service.get("depends_on", {}).items() if other in support}
            keys |= dict.fromkeys(_DROPPED, "!reset null") | {
                "restart": _value(_restart(service) if name in support else "no"),
                "deploy": "{replicas: 1, restart_policy: !reset null}",
                "labels": _value(labels),
                "ports": _instead([f"127.0.0.1::{POSTGRES_PORT}"] if name == database else []),
                "networks": _instead({NETWORK: {"aliases": aliases[name]}}),
                "depends_on": _instead(awaited if name in support else {}),
            }
        mounts = [{"type": "volume", "source": SEED_VOLUME, "target": target} for target in support.get(name, [])]
        if name == database:
            mounts = [{"type": "volume", "target": target} for target in _data_binds(service)]
        if mounts:
            keys["volumes"] = _value(mounts)
        lines += [f"  {json.dumps(name)}:", *(f"    {key}: {value}" for key, value in keys.items())]
    lines += ["networks:", f"  {NETWORK}: {_instead({'labels': labels})}"]
    volumes = [*model.get("volumes", {}), SEED_VOLUME]
    lines += ["volumes:", *(f"  {json.dumps(name)}: {_instead({'labels': labels})}" for name in volumes)]
    return "\n".join(lines) + "\n"


def _restart(service: Json) -> str:
    """A support service may crash until what it needs is there. It must not do so for ever, or outlive the engine."""
    policy, _, times = service.get("restart", "no").partition(":")
    if deployed := service.get("deploy", {}).get("restart_policy"):
        policy, times = deployed.get("condition", "any"), deployed.get("max_attempts")
    if policy in ("no", "none"):
        return "no"
    return f"on-failure:{min(int(times or 0) or _MOST_RESTARTS, _MOST_RESTARTS)}"


def _data_binds(service: Json) -> list[str]:
    """Where a folder of the user's holds PostgreSQL's data."""
    data = PurePosixPath(service.get("environment", {}).get("PGDATA") or "/var/lib/postgresql")
    targets = [mount["target"] for mount in service.get("volumes", []) if mount["type"] == "bind"]
    return [target for target in targets if data.is_relative_to(target) or PurePosixPath(target).is_relative_to(data)]


def _value(value: object) -> str:
    """JSON is YAML. The values come from `compose config`, which has already doubled each `$`."""
    return json.dumps(value, ensure_ascii=False)


def _instead(value: object) -> str:
    """Without the tag, Compose would merge it with the user's value."""
    return f"!override {_value(value)}"
