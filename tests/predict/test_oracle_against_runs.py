"""The oracle against real in-process runs of randomly drawn fleets, whose agents know nothing of it."""

import json
import os
import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simmatrix_bdd import CannotTell, FleetFailure, Rows, SimFleet, frontier
from simmatrix_bdd.scenario.events import Cut, Kill, Reconnect, Start, Stop
from tests.predict.drawn_fleets import contract_for, fleets
from tests.support.projects import Project

KEYS = ["times", "when", "after", "limit", "otherwise", "retries", "on_error", "links", "bystander", "fuses_as"]
EXAMPLES = int(os.environ.get("SIMMATRIX_TESTS_EXAMPLES", "120"))


def possible_events(state):
    """Each that the fleet, as it is now, can undergo."""
    for name, hosts in state.instances.items():
        yield from (Stop(name), Kill(name)) if state.up(name) else (Start(name),)
        placed = {host for instance, host in state.host.items() if instance in state.running}
        if state.up(name) and len(placed) > 1:
            yield Reconnect(name) if set(hosts.values()) & state.cut else Cut(name)


def test_real_runs_are_as_predicted():
    verdicts = Counter()

    def judge(fleet):
        if fleet.expected.chance:
            with pytest.raises(CannotTell, match="a matter of chance"):
                fleet.verify()
        else:
            fleet.verify()
        verdicts["chance" if fleet.expected.chance else "held"] += 1

    @settings(
        derandomize=True,
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(fleets(), st.data())
    def run(agents, data):
        with tempfile.TemporaryDirectory() as folder:
            contract = contract_for(data.draw, folder, agents)
            verdicts.update(key for key in KEYS if f'"{key}"' in json.dumps(agents))
            rows = Rows(contract)
            with SimFleet(contract, data.draw(st.sampled_from(frontier(contract)))) as fleet:
                fleet.run()
                fleet.verify()
            with SimFleet(contract, rows[data.draw(st.integers(0, rows.total // 2))]) as fleet:
                fleet.run()
                judge(fleet)
                for _ in range(data.draw(st.integers(0, 4))):
                    fleet.apply(data.draw(st.sampled_from(list(possible_events(fleet.deployment.state)))))
                    fleet.signal(data.draw(st.sampled_from(["", "big"])))
                    judge(fleet)

    run()
    print(verdicts)
    assert 0 < verdicts["chance"] < verdicts["held"] / 10
    assert [key for key in KEYS if not verdicts[key]] == []


@pytest.mark.parametrize(("join_on", "shipped"), [("root", 1), ("sensor", 0)])
def test_a_join_of_two_sources_is_due_once_for_each_signal(tmp_path, join_on, shipped):
    agents = {
        "pay": {"consumes": "go", "produces": "paid"},
        "stock": {"consumes": "go", "produces": "held"},
        "ship": {"consumes": ["paid", "held"], "trigger": "all", "stores": True, "x-does": {"join_on": join_on}},
    }
    with SimFleet(Project.toy(tmp_path, agents).contract) as fleet:
        assert (len(fleet.run().rows("records")), fleet.expected.stored) == (shipped, {"ship": 1})


def test_a_table_that_its_owner_creates_may_be_missing_only_where_no_row_is_due(tmp_path):
    project = Project.toy(tmp_path, {"s": {"consumes": "go", "produces": "raw", "stores": True}}).write("toy.sql", "")
    with SimFleet(project.contract, Rows(project.contract)[-1]) as fleet:
        fleet.run()
        fleet.verify()
    with SimFleet(project.contract) as fleet, pytest.raises(CannotTell, match="no such table"):
        fleet.run()
        fleet.verify()


def test_a_uuid_is_the_same_id_without_its_dashes(tmp_path):
    project = Project.toy(tmp_path, {"s": {"consumes": "go", "stores": True}})
    project.edit("toy.py", 'cause["root"], cause["id"]', '*[uuid.UUID(cause["id"]).hex] * 2')
    with SimFleet(project.contract) as fleet:
        assert "-" not in fleet.run().rows("records")[0]["root"]
        fleet.verify()


@pytest.mark.parametrize("does", [{"trigger": "each"}, {"stores": False}, {"produces": []}, {"queue": True}])
def test_a_fleet_that_departs_from_its_contract_is_noticed(tmp_path, does):
    agents = {
        "s": {"consumes": "go", "produces": ["a", "b"]},
        "j": {
            "consumes": ["a", "b"],
            "trigger": "all",
            "produces": "c",
            "stores": True,
            "instances": [2],
            "x-does": does,
        },
    }
    fleet = SimFleet(Project.toy(tmp_path, agents).contract)
    with fleet, pytest.raises(FleetFailure, match="expected  found"):
        fleet.run()
        fleet.verify()


def test_a_backend_for_which_an_agent_has_no_program_says_so(tmp_path):
    contract = Project.toy(tmp_path, {"s": {"consumes": "go", "stores": True}}).contract
    with pytest.raises(CannotTell, match="the contract has no docker section"), SimFleet(contract, backend="docker"):
        pass


def test_the_rows_of_a_free_query_include_those_from_before_the_signal(tmp_path):
    database = {
        "schema": "toy.sql",
        "queries": {"records": "SELECT uid AS id, kind AS type FROM notes", "one": "SELECT 1 AS n"},
    }
    with SimFleet(
        Project.toy(tmp_path, {"s": {"consumes": "go", "stores": True}}, database=database).contract
    ) as fleet:
        assert fleet.run().rows("one") == [{"n": 1}]
