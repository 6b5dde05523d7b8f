import json
import shutil

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd import CannotTell, ContractError, frontier
from simmatrix_bdd.discover.discovery import discover_contract
from simmatrix_bdd.predict.flow import flow_of
from tests.predict.test_shapes import SHAPES, check
from tests.support.needs import need
from tests.support.projects import ROOT, Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

RUNNING = ("python", "command", "service", "env", "ready_log")


def strip(project):
    """Leave of the project's contract only how to run it."""
    data = YAML(typ="safe").load(project.read("simmatrix.yaml"))
    skeleton = {key: data[key] for key in ("version", "fleet", "pythonpath", "env", "signal", "docker") if key in data}
    skeleton["bus"] = {"jetstream": data.get("bus", {}).get("jetstream", False)}
    skeleton["database"] = {key: value for key, value in data["database"].items() if key != "queries"}
    skeleton["agents"] = {name: {k: a[k] for k in RUNNING if k in a} for name, a in data["agents"].items()}
    project.write("skeleton.yaml", json.dumps(skeleton))
    return project.folder / "skeleton.yaml"


def graph(contract):
    handlers = {
        (h.agent, frozenset(h.consumes), frozenset(h.produces), h.stores, h.trigger, h.needs, bool(h.window))
        for h in flow_of(contract).handlers
    }
    return handlers, {name: (agent.serves, agent.queue, agent.durable) for name, agent in contract.agents.items()}


def rediscover(project, watch=None):
    original = project.contract
    found = discover_contract(strip(project), None, watch, claims=False)
    assert found.trouble is None, found.text
    contract = project.write("simmatrix.yaml", found.text).contract
    assert graph(contract) == graph(original), found.text
    return original, contract


def test_it_recovers_the_reference_fleet(tmp_path):
    original, found = rediscover(Project.aviary(tmp_path))
    assert flow_of(found).types[:4] == flow_of(original).types[:4]
    assert found.bus.ignore == ("aviary.health.*",)
    for case in frontier(found):
        check(found, case)


@pytest.mark.parametrize("shape", ["any", "all", "correlator", "requests"])
def test_it_recovers_a_shape(tmp_path, shape):
    original, found = rediscover(Project.toy(tmp_path, SHAPES[shape]))
    assert found.window == original.window
    for case in frontier(found):
        check(found, case)


def test_it_recovers_the_teashop_on_real_brokers(tmp_path, postgres_url, nats_server, monkeypatch):
    need(shutil.which("node"), "node")
    monkeypatch.setenv("ORDERS_POSTGRES", postgres_url)
    _, found = rediscover(Project(shutil.copytree(ROOT / "tests/fleets/teashop", tmp_path / "teashop")))
    assert found.backend == "process"


SKELETON = """
    # Our fleet.
    version: 1
    fleet: toy
    env: {BUS: "{{ nats_url }}", DB: "{{ db_path }}", ME: "{{ instance }}", PIN: 007}
    signal: {subject: go, payload: {id: "{{ id }}"}}
    database: {schema: toy.sql}
    agents:
      no: &toy
        python: toy:main  # shared
        env: {SPEC: '{"consumes": ["go", "admin"], "produces": "out", "stores": true}'}
      on: *toy
      007:
        <<: *toy
        type: mine
        env: {SPEC: '{"consumes": "out", "produces": "last"}'}
"""


@pytest.fixture
def project(tmp_path):
    return Project.toy(tmp_path, {}).write("simmatrix.yaml", SKELETON)


def test_the_command_keeps_what_was_written_and_marks_its_guesses(project):
    before = project.read("simmatrix.yaml")
    done = project.simmatrix("discover", "--no-claims", "--out", "found.yaml")
    assert done.code == 0, done.out
    assert "note: no subscribes to admin, but the signal led to nothing there" in done.out
    assert project.read("simmatrix.yaml") == before
    text = project.read("found.yaml")
    for kept in ("# Our fleet.", "# shared", "PIN: 007", "type: mine", "stores: true # guess:", "consumes: go\n"):
        assert kept in text


def test_it_overwrites_nothing(project):
    before = project.read("simmatrix.yaml")
    done = project.simmatrix("discover", "--out", "simmatrix.yaml")
    assert (done.code, project.read("simmatrix.yaml")) == (2, before)
    assert "overwrites nothing" in done.out


def test_a_password_in_the_skeleton_is_not_printed(project):
    done = project.edit("simmatrix.yaml", "{schema:", '{server: "postgresql://me:hunter2@/x", schema:').simmatrix(
        "discover"
    )
    assert done.code == 2
    assert "holds a password" in done.out
    assert "hunter2" not in done.out


BEATING = """
    import asyncio, toy

    async def beat():
        while True:
            toy.insert(("verdicts", "alive"))
            await asyncio.sleep(1)

    async def main():
        await asyncio.gather(beat(), toy.main())
"""


def test_a_table_that_grows_by_itself_is_left_out(project):
    project.write("beating.py", BEATING).edit("simmatrix.yaml", "toy:main", "beating:main")
    found = discover_contract(project.folder / "simmatrix.yaml", None, 6, claims=False)
    assert found.trouble is None
    assert ('FROM "notes"' in found.text, "verdicts" in found.text) == (True, False)


def test_a_finished_contract_stays_as_it_is(tmp_path):
    project = Project.aviary(tmp_path)
    found = discover_contract(project.contract.file, None, None, claims=False)
    assert YAML(typ="safe").load(found.text) == YAML(typ="safe").load(project.read("simmatrix.yaml"))


def test_a_contract_that_the_fleet_fails_is_printed_and_is_no_success(project):
    done = project.edit("simmatrix.yaml", "type: mine", "consumes: out\n    produces: other").simmatrix("discover")
    assert done.code == 2
    for text in ("produces: out", "007 publishes on last", "your hand"):
        assert text in done.out


@pytest.mark.parametrize(
    ("old", "new", "error", "cause"),
    [
        ("subject: go", "subject: og", CannotTell, 'no agent subscribes to the signal\'s "og"; they use admin, go'),
        ('{"consumes": "out", ', "{", CannotTell, "007 subscribed to nothing"),
        ('"consumes": "out"', '"consumes": 7', CannotTell, r"(?s)cannot be watched: 007-1 exited.*TypeError"),
        ("python: toy", "pyton: toy", ContractError, 'did you mean "python"'),
        ("{{ nats_url }}", "{{ nats }}", ContractError, 'unknown placeholder "nats"'),
        ("on: *toy", "on: {stand_in: {}}", ContractError, "no code to watch"),
    ],
)
def test_a_bad_skeleton_is_refused_with_the_cause(project, old, new, error, cause):
    project.edit("simmatrix.yaml", old, new)
    with pytest.raises(error, match=cause):
        discover_contract(project.folder / "simmatrix.yaml", None, None)
