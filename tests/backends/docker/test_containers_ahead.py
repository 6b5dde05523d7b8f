"""On docker, a case's containers are made while the one before it waits, and are removed behind it."""

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.backends.docker.engine.client import LABEL
from simmatrix_bdd.deployment.backend_pool import backend_for, close_backends
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.planted import until
from tests.support.projects import Project
from tests.support.rig import DOCKER, need_backend

pytestmark = pytest.mark.external
AGENTS = {
    "ear": {"consumes": "go", "produces": "heard", "stores": True, "service": "toy"},
    "namer": {"consumes": "heard", "stores": True, "service": "toy", "env": {"WHERE": "{{ host }}"}},
}


def test_one_made_ahead_is_used_only_if_it_is_what_the_case_needs(tmp_path):
    need_backend("docker")
    docker = DOCKER | {"compose": [DOCKER["compose"], str(tmp_path / "plain.yml")]}
    project = Project.toy(tmp_path, AGENTS, docker=docker, bus={"quiet": "100ms"})
    contract = project.write("plain.yml", "services: {toy: {volumes: !override [../../fleets:/toy:ro]}}").contract
    backend = backend_for(contract, "docker")
    api = backend.api

    def containers(status):
        """The ids of the cases' agents, by instance."""
        listed = api.containers(all=True, filters={"label": f"{LABEL}={backend.run.id}", "status": status})
        ids = [each["Id"] for each in listed if "-case" in each["Names"][0] and each["Names"][0].endswith("-toy")]
        return {
            entry[3:]: id for id in ids for entry in api.inspect_container(id)["Config"]["Env"] if entry[:3] == "ME="
        }

    def run(case=None):
        with SimFleet(contract, case, backend="docker") as fleet:
            assert len(fleet.run().rows("records")) == 2
            fleet.verify()
            running = containers("running")
        assert not containers("running")
        backend.background_jobs.finish()
        assert not containers("exited")
        return running

    try:
        run()
        assert not containers("created")
        run()
        ahead = until(lambda: len(found := containers("created")) == 2 and found)
        assert run() == ahead
        ahead = until(lambda: len(found := containers("created")) == 2 and found)
        apart = CaseBuilder(contract).place((("ear",), ("namer",))).then(SIGNAL).build()
        used = run(apart)
        assert (used["ear-1"] == ahead["ear-1"], used["namer-1"] == ahead["namer-1"]) == (True, False)
    finally:
        close_backends()


def test_an_in_process_case_may_follow_at_once(tmp_path):
    need_backend("docker")
    contract = Project.toy(tmp_path, AGENTS, docker=DOCKER, bus={"quiet": "100ms"}).contract
    try:
        for backend in ["in-process", "docker"] * 2 + ["in-process"] * 20:
            with SimFleet(contract, backend=backend) as fleet:
                assert len(fleet.run().rows("records")) == 2
                fleet.verify()
    finally:
        close_backends()
