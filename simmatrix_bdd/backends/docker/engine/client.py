"""The Docker Engine that the `docker` command talks to, and the label that marks all that a run makes there."""

import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from docker import APIClient
from docker.errors import DockerException, NotFound

from ....errors import CannotTell

LABEL = "simmatrix.run"
_PATIENCE = 120
Json = dict[str, Any]


@contextmanager
def trying(what: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise CannotTell(f"Docker could not {what}: {getattr(error, 'explanation', None) or error}") from None


def find_engine() -> str:
    """The SDK by itself ignores the command's contexts, which Docker Desktop, Colima and rootless Docker rely on."""
    command = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError:
        raise CannotTell("the docker backend needs Docker: https://docs.docker.com/engine/install/") from None
    if done.returncode:
        raise CannotTell(f"the docker command knows no engine: {done.stderr.strip()}")
    if not (address := done.stdout.strip()).startswith("unix://"):
        raise CannotTell(f"the docker backend needs an engine on this machine, and the docker command uses {address}")
    return address


def connect(address: str) -> APIClient:
    try:
        client = APIClient(address, version="auto", timeout=_PATIENCE, max_pool_size=32)
    except DockerException as error:
        raise CannotTell(
            f"no Docker Engine answers at {address}: start it, and check that this user may use it ({error})"
        ) from None
    client.trust_env = False  # a socket needs no proxy, and a thread must not list variables that another may change
    _check_networks(client, address)
    return client


def _check_networks(client: APIClient, address: str) -> None:
    """An engine whose networking has deadlocked still tells its version, and Compose waits for it without end."""
    try:
        client.networks(filters={"label": LABEL})
    except (DockerException, OSError) as error:
        client.close()
        raise CannotTell(f"the Docker Engine at {address} does not list its networks: restart it ({error})") from None


def remove_labelled(address: str, run: str) -> list[str]:
    """Remove a run's containers, networks and volumes, and say which they were."""
    removed = []
    # The second label is on what Compose makes beyond the override, in the project that is named after the run.
    owners = [{"label": f"{label}={run}"} for label in (LABEL, "com.docker.compose.project")]
    with closing(connect(address)) as api, trying(f"remove what the run {run} made"):
        for container in (each for own in owners for each in api.containers(all=True, filters=own)):
            remove_container(api, container["Id"])
            removed.append(f"container {container['Names'][0].lstrip('/')}")
        for network in (each for own in owners for each in api.networks(filters=own)):
            api.remove_network(network["Id"])
            removed.append(f"network {network['Name']}")
        for volume in (each for own in owners for each in api.volumes(filters=own)["Volumes"] or []):
            api.remove_volume(volume["Name"])
            removed.append(f"volume {volume['Name']}")
    return removed


def remove_container(api: APIClient, container: str) -> None:
    """With its anonymous volumes, and by SIGKILL: an orderly stop can take ten seconds."""
    with suppress(NotFound):
        api.remove_container(container, force=True, v=True)
