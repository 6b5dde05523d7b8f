"""Load alone never blames a fleet, and never acquits one. Busy loops starve the machine for a few seconds each time."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.explore.references import Setup, forget_starved_runs, reference
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.planted import results
from tests.support.needs import need
from tests.support.probes import probe_project
from tests.support.projects import Project
from tests.support.rig import FLEET, need_backend

pytestmark = [pytest.mark.external, pytest.mark.alone]
WORK = """
    def work(seconds):
        began, done = time.monotonic(), time.process_time() + seconds
        while time.process_time() < done:
            pass
        return time.monotonic() - began
"""
GIVES_UP = "if work(0.2) < 0.6: await say(1)"
"""As an agent with a timeout of its own would."""


@contextmanager
def load(loops_a_core=8, **options):
    with ExitStack() as loops:
        for _ in range(loops_a_core * os.cpu_count()):
            loop = loops.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"], **options))
            loops.callback(loop.kill)
        yield


def probe(folder, handle, top=""):
    need_backend("process")
    need(sys.platform == "linux", "Linux, which tells how long a thread has waited for a core")
    bus = {"timeout": "1s", "quiet": "100ms"}
    return probe_project(folder, handle, top=WORK + top, backend="process", bus=bus)


def signal_under_load(project):
    """The load begins in the middle of the case, and has ended by the time of the check."""
    with SimFleet(project.contract) as fleet:
        with load():
            fleet.signal()
        fleet.verify()


def test_the_time_that_load_takes_from_an_agent_is_given_back(tmp_path):
    signal_under_load(probe(tmp_path, "work(0.3)\nawait say(1)"))


def test_an_agent_that_load_made_miss_its_own_timeout_gets_no_verdict(tmp_path):
    with pytest.raises(CannotTell, match=r"(?s)the machine was starved.*missing"):
        signal_under_load(probe(tmp_path, GIVES_UP))


@pytest.mark.parametrize(("handle", "word"), [("pass", "missing"), ("await say(1)\nawait say(2)", "unexpected")])
def test_a_defect_that_load_does_not_explain_still_fails(tmp_path, handle, word):
    with pytest.raises(FleetFailure, match=word):
        signal_under_load(probe(tmp_path, handle))


def test_an_undisturbed_run_that_was_held_up_is_not_kept_for_later_scenarios(tmp_path):
    crowd = """
        loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(4 * os.cpu_count())]
        time.sleep(0.5)
        for loop in loops:
            loop.kill()
        await say(1)
    """
    contract = probe(tmp_path, crowd, top="    import subprocess").contract
    usual = reference(Setup(contract, "process", 0), CaseBuilder(contract).then(SIGNAL).build())
    first = usual.state()
    assert usual.state() is first
    forget_starved_runs()
    assert usual.state() is not first


def contained(folder, top):
    need_backend("docker")
    service = {
        "image": "simmatrix-test-agent",
        "build": {"context": str(FLEET), "args": {"PYTHON_IMAGE": "${PYTHON_IMAGE:-python:3.12-slim}"}},
        "user": "root",
        "volumes": [".:/app:ro"],
        "command": ["python", "-c", "import asyncio, probe; asyncio.run(probe.main())"],
    }
    services = {"bus": {"image": "${NATS_IMAGE:-nats:2}"}, "a": service}
    keys = {"backend": "docker", "docker": {"compose": "compose.yml", "broker": "bus"}, "bus": {"timeout": "4s"}}
    project = probe_project(folder, top=WORK + top, agent={"service": "a"}, **keys)
    return project.write("compose.yml", json.dumps({"services": services}))


def test_a_container_that_load_slows_at_its_start_gets_that_time_back(tmp_path):
    contract = contained(tmp_path, "    work(1.5)").contract
    with SimFleet(contract):  # builds the image
        pass
    with ExitStack() as stack:
        with load(3, start_new_session=True):  # Linux may share the cores out by session
            fleet = stack.enter_context(SimFleet(contract))
        fleet.signal()
        fleet.verify()


def test_a_container_that_is_never_ready_on_a_calm_machine_still_fails(tmp_path):
    with (
        pytest.raises(FleetFailure, match="was not ready"),
        SimFleet(contained(tmp_path, "    time.sleep(600)").contract),
    ):
        pass


SAGA = {
    "desk": {"consumes": "go", "produces": "placed", "stores": True},
    "stock": {"consumes": "placed", "produces": "reserved", "stores": True, "needs": "prices"},
    "prices": {"serves": "price"},
    "till": {"consumes": "reserved", "produces": "paid", "stores": True},
}


@pytest.mark.parametrize("is_broken", [False, True], ids=["correct", "broken"])
def test_a_saga_under_load_from_start_to_end_never_gets_the_wrong_verdict(tmp_path, is_broken):
    need_backend("process")
    agents = SAGA | {"till": SAGA["till"] | {"x-does": {"stores": not is_broken}}}
    project = Project.toy(tmp_path, agents, backend="process", bus={"timeout": "2s"}).generate()
    with load():
        done = project.simmatrix("run", "--tags=@healthy and @ci")
    assert done.code in ((1, 2) if is_broken else (0, 2)), done.out
    assert [result["backend"] for result in results(project)] == ["process"]
