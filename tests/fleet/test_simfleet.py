"""SimFleet from pytest, as the manual shows it, and what it says of a fleet that is wrong, on every backend."""

import re
import sys

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, Rows, SimFleet, load_contract
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.scenario.case import CaseBuilder
from tests.support.projects import ROOT, Project
from tests.support.rig import ALL, DOCKER, REAL, need_backend

AVIARY = load_contract(ROOT / "simmatrix.yaml")
ROWS = Rows(AVIARY)


@pytest.fixture(scope="module", autouse=True)
def _backends_end_with_the_module():
    yield
    close_backends()


@pytest.mark.parametrize("row", ROWS[150::170], ids=str)
@pytest.mark.parametrize("backend", ALL)
def test_a_row(backend, row):
    need_backend(backend)
    with SimFleet(AVIARY, row, backend=backend) as fleet:
        fleet.run()
        fleet.verify()


def toy(folder, backend, agents, **keys):
    need_backend(backend)
    agents = {name: agent if "stand_in" in agent else {"service": "toy"} | agent for name, agent in agents.items()}
    return Project.toy(folder, agents, docker=DOCKER, **keys).contract


@pytest.mark.parametrize("backend", REAL)
def test_a_stand_in_feeds_a_real_agent_on_another_host_and_a_duplicate_is_found(tmp_path, backend):
    agents = {
        "ear": {"consumes": "go", "produces": "heard", "stand_in": {"payload": {"id": "{{ id }}"}}},
        "namer": {"consumes": "heard", "produces": "named", "instances": 2, "queue": True, "x-does": {"queue": False}},
    }
    contract = toy(tmp_path, backend, agents)
    with SimFleet(contract, CaseBuilder(contract).place("a host each").build(), backend=backend) as fleet:
        fleet.kill("namer-2")
        fleet.signal()
        fleet.verify()
        assert [message.instance for message in fleet.snapshot.messages] == ["ear-1", "namer-1"]
        fleet.start("namer-2")
        with pytest.raises(FleetFailure, match="namer"):
            fleet.signal()
            fleet.verify()


@pytest.mark.parametrize("backend", REAL)
def test_an_agent_that_dies_is_reported_at_once_with_its_output(tmp_path, backend):
    agents = {"ear": {"consumes": "go", "produces": "heard", "env": {"SPEC": "not json"}}}
    contract = toy(tmp_path, backend, agents, bus={"timeout": "30m"})
    report = r"(?s)ear-1 exited with status 1 while waiting for a subscription to go.*JSONDecodeError"
    with pytest.raises(FleetFailure, match=report), SimFleet(contract, backend=backend):
        pass


def test_an_agent_that_never_subscribes_is_named_with_its_output(tmp_path):
    agents = {"ear": {"consumes": "go", "produces": "heard", "command": ["sh", "-c", "echo warming up; sleep 600"]}}
    contract = toy(tmp_path, "process", agents, bus={"timeout": "2s"})
    report = r"(?s)ear-1 was not ready.*a subscription to go.*warming up"
    with pytest.raises(FleetFailure, match=report), SimFleet(contract, backend="process"):
        pass


def test_a_command_that_does_not_exist_is_no_verdict(tmp_path):
    contract = toy(tmp_path, "process", {"ear": {"consumes": "go", "produces": "heard", "command": ["./absent"]}})
    with (
        pytest.raises(CannotTell, match=r'ear-1 cannot be started with "\./absent"'),
        SimFleet(contract, backend="process"),
    ):
        pass


def test_the_example_in_the_docs_passes(tmp_path):
    need_backend("process")
    example = re.search(r"```python\n(import pytest.*?)```", (ROOT / "docs/how-to/scenarios.md").read_text(), re.S)[1]
    project = (
        Project.aviary(tmp_path).edit("simmatrix.yaml", "compose/", f"{ROOT}/compose/").write("test_it.py", example)
    )
    done = project.run(sys.executable, "-m", "pytest", "-q")
    assert (done.code, "7 passed" in done.out) == (0, True), done.out
