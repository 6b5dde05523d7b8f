"""Fleets of every shape that a contract can describe, against agents that share no code with the oracle."""

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, Rows, SimFleet, frontier
from simmatrix_bdd.scenario.case import CaseBuilder
from tests.support.projects import Project
from tests.support.rig import ALL, DOCKER, REAL, need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")

SOURCE = {"consumes": "go", "produces": ["left", "right"], "stores": True}
BRANCHES = {
    "source": SOURCE | {"instances": [1, 2]},
    "a": {"consumes": "left", "produces": "done.a"},
    "b": {"consumes": "right", "produces": "done.b", "stores": True},
}
JOIN = {"consumes": ["done.a", "done.b"], "produces": "joined", "stores": True}
SHAPES = {
    "any": BRANCHES | {"join": JOIN | {"trigger": "any"}},
    "all": BRANCHES | {"join": JOIN | {"trigger": "all"}},
    "correlator": BRANCHES | {"join": {"consumes": "done.*", "window": "0.3s"}},
    "handlers": {
        "source": SOURCE,
        "worker": {
            "handlers": [
                {"consumes": "left", "produces": "done.a", "type": "first"},
                {"consumes": ["right", "done.a"], "type": "second", "stores": True},
            ],
            "instances": [1, 2],
        },
    },
    "requests": {
        "source": SOURCE,
        "lookup": {"serves": "ask", "instances": [1, 2]},
        "worker": {"consumes": "left", "needs": "lookup", "stores": True, "instances": [1, 3], "queue": True},
    },
}
REJECTING = {"odd": {"payload": {"id": "{{ id }}", "reject": ["a"]}, "dropped_by": "a"}}


def check(contract, case=None, backend="in-process"):
    with SimFleet(contract, case, backend=backend) as fleet:
        fleet.run()
        fleet.verify()


@pytest.mark.parametrize("shape", SHAPES)
def test_every_row_and_the_frontier_hold(tmp_path, shape):
    contract = Project.toy(tmp_path, SHAPES[shape], signals=REJECTING if "a" in SHAPES[shape] else {}).contract
    for case in [*Rows(contract), *frontier(contract)]:
        check(contract, case)


@pytest.mark.parametrize(
    ("shape", "agent", "does"),
    [
        ("any", "join", {"trigger": "each"}),
        ("any", "join", {"trigger": "all"}),
        ("all", "join", {"trigger": "any"}),
        ("all", "source", {"produces": "left"}),
        ("handlers", "source", {"stores": False}),
        ("requests", "worker", {"needs": []}),
        ("requests", "worker", {"queue": False}),
    ],
)
def test_the_frontier_finds_an_agent_that_does_otherwise(tmp_path, shape, agent, does):
    contract = Project.toy(tmp_path, SHAPES[shape] | {agent: SHAPES[shape][agent] | {"x-does": does}}).contract
    with pytest.raises(FleetFailure, match=r"missing|unexpected"):
        for case in frontier(contract):
            check(contract, case)


def test_a_filter_that_lets_its_signal_through_is_found(tmp_path):
    contract = Project.toy(tmp_path, SHAPES["all"], signals={"odd": {"dropped_by": "a"}}).contract
    with SimFleet(contract) as fleet:
        fleet.signal("odd")
        with pytest.raises(FleetFailure, match=r"a got 1 message on left and published 1"):
            fleet.verify()


@pytest.mark.parametrize("backend", REAL)
def test_all_shapes_in_one_fleet_on_real_brokers(tmp_path, backend):
    need_backend(backend)
    agents = SHAPES["requests"] | SHAPES["all"]
    agents["first"] = JOIN | {"trigger": "any", "produces": []}
    agents = {name: agent | {"service": "toy"} for name, agent in agents.items()}
    agents["a"] = BRANCHES["a"] | {
        "ready_log": "model loaded",
        "stand_in": {
            "payload": {"id": "{{ id }}", "root": "{{ input.root }}", "sensor": "{{ input.sensor }}"},
            "drops": "{{ 'reject' in input }}",
        },
    }
    contract = Project.toy(tmp_path, agents, signals=REJECTING, docker=DOCKER, bus={"timeout": "3m"}).contract
    case = CaseBuilder(contract).run("worker", 3).place([["source", "worker"], ["lookup", "join"]]).build()
    with SimFleet(contract, case, backend=backend) as fleet:
        fleet.signal()
        fleet.signal("odd")
        fleet.kill("worker-1")
        fleet.signal()
        fleet.cut_off("lookup")
        fleet.signal()
        fleet.verify()
        assert fleet.expected.stored == {"source": 4, "b": 4, "first": 4, "worker": 3, "join": 2}


SLOW = """
    import asyncio, os, nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        loaded = False

        async def handle(message):
            if loaded:
                await bus.publish("out", b"{}")

        await bus.subscribe("go", cb=handle)
        await asyncio.sleep(0.7)
        loaded = True
        print("model loaded")
        await asyncio.Event().wait()
"""


def slow(folder, **keys):
    agent = {"consumes": "go", "produces": "out", "python": "slow:main"} | keys
    return Project.toy(folder, {"slow": agent}).write("slow.py", SLOW).contract


def test_ready_log_is_awaited_at_every_start(tmp_path, backend):
    with SimFleet(slow(tmp_path, ready_log="^model loaded$"), backend=backend) as fleet:
        fleet.signal()
        fleet.kill("slow")
        fleet.start("slow")
        fleet.signal()
        assert len(fleet.snapshot.messages) == 2


def test_without_ready_log_the_signal_is_lost_and_a_wrong_one_is_named(tmp_path):
    with pytest.raises(FleetFailure, match="missing"):
        check(slow(tmp_path))
    with pytest.raises(FleetFailure, match=r"(?s)Awaited: output that matches /warm/.*model loaded"):
        check(slow(tmp_path, ready_log="warm"))


SETUP = """
    import os, sqlite3
    db = sqlite3.connect(os.environ["DB"])
    db.executescript(open("toy.sql").read() + "INSERT INTO notes VALUES ('old', 'source', 'old', 'old');")
    print(file=open("ran", "a"))
"""


@pytest.mark.parametrize("backend", ALL)
def test_setup_runs_once_and_its_rows_are_not_counted(tmp_path, backend):
    need_backend(backend)
    records = "SELECT uid AS id, kind AS type FROM notes"
    database = {"setup": ["{{ python }}", "migrate.py"], "queries": {"records": records}}
    project = Project.toy(tmp_path, {"source": SOURCE | {"service": "toy"}}, database=database, docker=DOCKER)
    contract = project.write("migrate.py", SETUP).contract
    for _ in range(2):
        with SimFleet(contract, backend=backend) as fleet:
            assert len(fleet.run().table("records").rows) == 2
            fleet.verify()
    assert project.read("ran") == "\n"


@pytest.mark.parametrize(
    ("setup", "cause"),
    [(["{{ python }}", "-c", "exit('no such revision')"], "status 1:\nno such revision"), (["./absent"], "absent")],
)
def test_a_setup_that_fails_is_no_verdict(tmp_path, setup, cause):
    project = Project.toy(tmp_path, {"source": SOURCE | {"stores": False}}, database={"setup": setup})
    with pytest.raises(CannotTell, match=f"database.setup.*{cause}"):
        check(project.contract)
