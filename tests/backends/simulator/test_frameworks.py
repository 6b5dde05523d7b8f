"""Agents on the usual frameworks survive restarts and crashes, and their forgetful twins do not."""

import functools
import gc
import json
import shutil
import warnings
from pathlib import Path

import pytest

from simmatrix_bdd import FleetFailure
from tests.fleets.value_fleets import tried
from tests.support.projects import Project

FRAMEWORKS = ["faststream", "fastapi", "anyio"]

# A killed agent closes nothing, and its libraries' caches may let go of it only during a later case.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(autouse=True, scope="module")
def _free_the_killed_agents():
    yield
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        for cache in [each for each in gc.get_objects() if type(each) is type(functools.cache(int))]:
            if cache.cache_info().maxsize and not str(cache.__module__).startswith("simmatrix_bdd"):
                cache.cache_clear()
        while gc.collect():
            pass


def clerk(folder, framework, handler, **env):
    shutil.copytree(Path(__file__).with_name("frameworks"), folder, dirs_exist_ok=True)
    port = {"PORT": "{{ port }}"} if framework == "fastapi" else {}
    contract = {
        "version": 1,
        "fleet": "office",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "HANDLER": handler} | port | env,
        "signal": {"subject": "jobs.new", "payload": {"id": "{{ id }}"}},
        "bus": {"jetstream": True, "streams": {"JOBS": ["jobs.new"]}},
        "database": {"schema": "schema.sql", "queries": {"records": "SELECT job AS id, 'clerk' AS type FROM bookings"}},
        "agents": {
            "clerk": {"consumes": "jobs.new", "stores": True, "durable": True, "python": f"with_{framework}:main"}
        },
    }
    project = Project(folder).write(
        "schema.sql", "CREATE TABLE bookings (line INTEGER PRIMARY KEY, job TEXT, number INT);"
    )
    return project.write("simmatrix.yaml", json.dumps(contract)).contract


@pytest.mark.parametrize("handler", ["def", "async"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("claim", ["restarts", "crashes"])
def test_a_correct_agent_survives(tmp_path, framework, handler, claim):
    assert tried(clerk(tmp_path, framework, handler), "clerk", claim).tried


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(("claim", "handler"), [("restarts", "def"), ("crashes", "async")])
def test_one_that_counts_in_memory_does_not(tmp_path, framework, claim, handler):
    with pytest.raises(FleetFailure, match=r"(?s)clerk does not survive.*number"):
        tried(clerk(tmp_path, framework, handler, FORGETFUL="yes"), "clerk", claim)
