"""An old engine can deadlock when two containers leave a network at once. Its events show whether they overlapped."""

import time

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.backends.docker.engine.client import LABEL
from simmatrix_bdd.backends.docker.engine.turns import needs_turns
from simmatrix_bdd.deployment.backend_pool import backend_for, close_backends
from tests.support.projects import Project
from tests.support.rig import DOCKER, need_backend

pytestmark = pytest.mark.external
AGENTS = {name: {"consumes": "go", "stores": True, "service": "toy"} for name in ("ear", "eye", "nose")}


def kills_and_leaves(api, run, since):
    """Of the containers that left the run's network, in the engine's order."""
    found, killed = [], set()
    for event in api.events(since=since, until=time.time(), filters={"event": ["kill", "disconnect"]}, decode=True):
        about = event["Actor"]["Attributes"]
        if event["Action"] == "kill" and about.get(LABEL) == run:
            killed.add(event["Actor"]["ID"])
            found.append(("kill", event["Actor"]["ID"]))
        elif about.get("container") in killed:
            found.append(("leave", about["container"]))
    return [(action, container) for action, container in found if ("leave", container) in found]


@pytest.mark.parametrize("bus", [{}, {"address": "nats://localhost:4222"}], ids=["agents", "their loopback relays"])
def test_containers_leave_the_network_in_turns(tmp_path, bus):
    need_backend("docker")
    contract = Project.toy(tmp_path, AGENTS, docker=DOCKER, bus={"quiet": "100ms"} | bus).contract
    try:
        backend = backend_for(contract, "docker")
        if not needs_turns(backend.api):
            pytest.skip("this engine has no such deadlock")
        with SimFleet(contract, backend="docker") as fleet:
            assert len(fleet.run().rows("records")) == 3
            since = time.time()
        events = kills_and_leaves(backend.api, backend.run.id, since)
    finally:
        close_backends()
    assert [action for action, _ in events][:6] == ["kill", "leave"] * 3
