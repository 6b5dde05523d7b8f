"""Containers behind the proxy: faults in their messages, and messages of any size that their broker takes."""

import json

import pytest

from simmatrix_bdd import FleetFailure, SimFleet
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.placement import HOST_EACH
from tests.fleets.kiosks import assert_all_hold, troubles
from tests.support.projects import Project
from tests.support.rig import DOCKER, need_backend

pytestmark = pytest.mark.external
CHAIN = {
    "first": {"consumes": "go", "produces": ["one", "two"], "service": "toy"},
    "second": {"consumes": ["one", "two"], "stores": True, "service": "toy"},
}
FAULTS = ["dropped", "duplicated", "reordered", "corrupted", "delayed"]
READS = "            event = json.loads(message.data)\n"
REPEATED = "self.seen.setdefault((entry, event['id']), message) is not message"
DEFECTS = {
    "corrupted": ("except (ValueError, KeyError, TypeError):\n", "except ValueError:\n            os._exit(3)\n"),
    "duplicated": (READS, f"{READS}            if {REPEATED}: os._exit(3)\n"),
}


def toys(folder, **keys):
    """Their containers run the project's own copy of the toy."""
    need_backend("docker")
    folder.chmod(0o755)
    docker = DOCKER | {"compose": [DOCKER["compose"], "more.yml"]}
    project = Project.toy(folder, CHAIN, backend="docker", docker=docker, **keys)
    return project.write("more.yml", json.dumps({"services": {"toy": {"volumes": [f"{folder}:/toy:ro"]}}}))


def test_a_correct_fleet_recovers_from_each_fault_in_its_messages(tmp_path):
    names = assert_all_hold(toys(tmp_path, faults=FAULTS).generate(), "--tags", "@chaos")
    assert all(any(fault in name for name in names) for fault in FAULTS), names


@pytest.mark.parametrize("fault", DEFECTS)
def test_a_defect_turns_only_the_rows_of_its_fault_red(tmp_path, fault):
    project = toys(tmp_path, faults=list(DEFECTS)).edit("toy.py", *DEFECTS[fault])
    found = troubles(project.generate(), "--tags", "@chaos")
    red = {name: trouble for name, trouble in found.items() if trouble}
    assert 0 < len(red) < len(found)
    assert all(fault in name and "second-1 exited with status 3" in trouble for name, trouble in red.items()), red


@pytest.mark.parametrize(("size", "limit", "fits"), [(3_000_000, "8MB", True), (950, "1KB", False)])
def test_the_payload_limit_is_the_contracts_across_hosts(tmp_path, size, limit, fits):
    signal = {"subject": "go", "payload": {"id": "{{ id }}", "bulk": f"{{{{ 'x' * {size} }}}}"}}
    contract = toys(tmp_path, signal=signal, bus={"max_payload": limit, "timeout": "10s"}).contract
    with SimFleet(contract, CaseBuilder(contract).place(HOST_EACH).build()) as fleet:
        fleet.signal()
        if fits:
            fleet.verify()
            assert [len(message.payload) > size for message in fleet.snapshot.messages] == [True, True]
        else:
            with pytest.raises(FleetFailure, match="MaxPayloadError"):
                fleet.verify()
    close_backends()
