"""Each key of a flow: a correct fleet passes, and one that departs from it fails where it should."""

import json
import re

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet, frontier
from simmatrix_bdd.faults.chaos.malformed import Malformed
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.flows import SIZE, actors, assert_passes, doing, red_cases

CHEAP, DEAR = "{{ signal.total < 1000 }}", "{{ signal.total >= 1000 }}"
VERDICTS = [{"subject": "orders.*.paid", "when": CHEAP}, {"subject": "orders.*.declined", "when": DEAR}]
SAGA = {
    "stock": {"consumes": "go", "stores": SIZE, "produces": {"subject": "orders.*.reserved", "times": SIZE}},
    "bank": {"serves": "charge"},
    "payments": {
        "consumes": "orders.*.reserved",
        "after": SIZE,
        "needs": "bank",
        "produces": VERDICTS,
        "otherwise": "orders.*.declined",
    },
    "refunds": {"consumes": "orders.*.declined", "stores": True},
}
HEALTHY, COSTLY = "all up, one host", "all up, one host, then signal costly"
VALIDATORS = ["no-duplicates", "latency", "outage", "state"]


def gaps_of_the_flow(contract):
    return [gap for gap in gaps(contract) if not gap.startswith("values went unchecked")]


def test_a_saga_passes_every_row_and_recovers_from_every_fault(tmp_path):
    faults = ["dropped", "duplicated", "reordered", "corrupted", "delayed", "paused", "killed", "malformed", "broker"]
    project = actors(tmp_path, SAGA, faults=faults, validators=VALIDATORS, matrix={"topology": False})
    project.edit(
        "toy.py",
        "event = json.loads(message.data)\n        event = {",
        "event = lenient(message.data)\n        event = {",
    )
    project.edit("toy.py", "def in_background", "def lenient(data):\n    return {'id': 0}\n\n\ndef in_background")
    assert_passes(project, "@ci or @matrix or @chaos")
    assert "| stock x3, orders.paid " in project.read("features/agent_failure.feature")
    assert [gap.rpartition(", so ")[2] for gap in gaps_of_the_flow(project.contract)] == [
        "a join that triggers before its last input may pass: payments",
    ]


@pytest.mark.parametrize(
    ("name", "does", "red", "green"),
    [
        ("stock", {"stores": True}, HEALTHY, COSTLY),
        ("stock", {"produces": "orders.*.reserved"}, HEALTHY, COSTLY),
        ("payments", {"after": 1, "produces": "orders.*.paid"}, COSTLY, HEALTHY),
        ("payments", {"produces": [VERDICTS[0] | {"when": DEAR}, VERDICTS[1] | {"when": CHEAP}]}, HEALTHY, None),
        ("payments", {"otherwise": []}, "bank down, one host", HEALTHY),
        ("payments", {"otherwise": "orders.*.paid"}, "bank down, one host", HEALTHY),
    ],
    ids=["one row", "one message", "never declines", "swaps the branches", "no compensation", "pays on trust"],
)
def test_a_saga_that_is_wrong_fails_on_the_branch_that_shows_it(tmp_path, name, does, red, green):
    found = red_cases(actors(tmp_path, doing(SAGA, name, **does)))
    assert name in found[red]
    assert green not in found


def test_branches_that_nobody_reads_are_told_apart_without_a_type(tmp_path):
    agents = {"payments": {"consumes": "go", "produces": VERDICTS}}
    assert red_cases(actors(tmp_path, agents)) == {}
    assert "orders.declined" in red_cases(actors(tmp_path, doing(agents, "payments", produces="orders.*.paid")))[COSTLY]


def test_a_branch_that_no_signal_takes_is_reported_as_untried(tmp_path):
    agents = SAGA | {"bank": {"serves": "charge", "can_fail": False}}
    project = actors(tmp_path, agents, signals={})
    untried = "payments to orders.*.declined, payments to orders.*.declined (otherwise), refunds on orders.*.declined"
    assert f"note: untried, since no signal takes this branch: {untried}" in project.simmatrix("plan").out
    assert untried in project.generate().simmatrix("run", "--tags", "@ci and @healthy").out


def test_the_frontier_reaches_an_otherwise_that_only_a_named_signal_leads_to(tmp_path):
    agents = {
        "risk": {"serves": "score"},
        "review": {"consumes": "go", "when": DEAR, "needs": "risk", "produces": "cleared", "otherwise": "held"},
    }
    project = actors(tmp_path, agents, matrix={"topology": False})
    assert_passes(project)
    assert re.search(
        r"(?s)After the signal costly with <down> down.*?\| risk +\|", project.read("features/agent_failure.feature")
    )
    found = red_cases(actors(tmp_path, doing(agents, "review", otherwise=[])))
    assert list(found) == [
        "risk down, one host, then signal costly",
        "all up, one host, then signal costly > stop risk > signal costly > start risk > signal costly",
        "all up, a host each, then cut risk > signal costly > reconnect risk > signal costly",
        "all up, a host each, then cut review > signal costly > reconnect review > signal costly",
    ]


RETRYING = {
    "desk": {"consumes": "go", "produces": "job"},
    "mail": {"serves": "send"},
    "worker": {"consumes": "job", "needs": "mail", "stores": True, "otherwise": "again"},
    "retrier": {"consumes": "again", "limit": 3, "produces": "job"},
}


def test_retries_go_round_as_often_as_their_limit_says(tmp_path):
    project = actors(tmp_path, RETRYING, validators=VALIDATORS)
    assert_passes(project)
    assert "desk, worker x4, retrier x3" in project.read("features/agent_failure.feature")
    assert "retrier" in red_cases(actors(tmp_path, doing(RETRYING, "retrier", limit=4)))["mail down, one host"]


@pytest.mark.parametrize("says", [True, False])
def test_a_handler_waits_for_its_need_or_gives_up_as_the_contract_says(tmp_path, says):
    agents = {
        "mail": {"serves": "send"},
        "worker": {"consumes": "go", "needs": "mail", "stores": True, "retries": says},
    }
    assert red_cases(actors(tmp_path, agents)) == {}
    found = red_cases(actors(tmp_path, doing(agents, "worker", retries=not says), matrix={"topology": False}))
    restart = "all up, one host, then signal > stop mail > signal > start mail > signal"
    assert list(found) == [restart]


def test_a_dead_letter_is_allowed_after_a_fault_and_a_failure_without_one(tmp_path):
    agents = {"worker": {"consumes": "go", "produces": "done", "on_error": "failed"}}
    agents["morgue"] = {"consumes": "failed", "type": "letter"}
    project = actors(tmp_path, agents, faults=["malformed"])
    assert_passes(project, "@ci or @chaos")
    with SimFleet(project.contract) as fleet:
        fleet.apply(Malformed("worker"))
        fleet.signal()
        fleet.verify()
        assert fleet.history.dead_letters
    found = red_cases(project.edit("toy.py", 'event["id"], "sensor": ME, "kind"', 'event["no"], "sensor": ME, "kind"'))
    assert "worker-1 sent a dead letter on failed, though no fault" in found[HEALTHY]


def test_an_undeclared_dead_letter_gets_a_hint(tmp_path):
    agents = doing({"worker": {"consumes": "go", "produces": "done"}}, "worker", on_error="failed")
    with SimFleet(actors(tmp_path, agents).contract) as fleet, pytest.raises(FleetFailure, match="belongs in on_error"):
        fleet.apply(Malformed("worker"))


SERVED = {
    "gateway": {"consumes": "go", "needs": "orders.create", "produces": "accepted"},
    "orders": {
        "instances": [1, 2],
        "queue": True,
        "handlers": [{"serves": "orders.get"}, {"serves": "orders.create", "stores": True, "produces": "created"}],
    },
}


def test_a_server_stores_once_for_each_request(tmp_path):
    assert_passes(actors(tmp_path, SERVED, validators=VALIDATORS), "@ci or @matrix")
    forgetful = [{"serves": "orders.get"}, {"serves": "orders.create", "produces": "created"}]
    assert "stored none" in red_cases(actors(tmp_path, doing(SERVED, "orders", handlers=forgetful)))[HEALTHY]
    assert "without a queue group" in "".join(
        red_cases(actors(tmp_path, doing(SERVED, "orders", queue=False))).values()
    )


def test_the_order_of_two_needs_is_not_guessed(tmp_path):
    agents = SERVED | {"gateway": SERVED["gateway"] | {"needs": ["orders.create", "tax"]}, "tax": {"serves": "tax"}}
    contract = actors(tmp_path, agents).contract
    assert ("tax",) not in [case.down for case in frontier(contract)]
    assert "cases with tax down have no scenario where the outcome is chance" in gaps_of_the_flow(contract)[0]


def test_a_bystander_may_say_anything_but_must_change_nothing(tmp_path):
    agents = {"worker": {"consumes": "go", "produces": "a.b.c", "stores": True}, "onlooker": {"bystander": True}}
    project = actors(tmp_path, agents, validators=VALIDATORS)
    assert_passes(project, "@matrix")
    assert gaps_of_the_flow(project.contract) == []
    project.edit("toy.py", 'bus.subscribe("*.*.*"', 'bus.subscribe("go"').edit(
        "toy.py", 'f"gossip.{uuid.uuid4().hex}"', '"go"'
    )
    project.edit(
        "toy.py",
        'await bus.publish("go", message.data)',
        'TASKS or await bus.publish("go", message.data)\n        TASKS.add(1)',
    )
    found = red_cases(project)
    assert HEALTHY in found
    assert "onlooker down, one host" not in found


FALLING_BACK = {
    "prices": {"serves": "price"},
    "till": {"consumes": "go", "needs": "prices", "stores": True, "x-does": {"needs": []}},
}
EXCEPTION = {"down": "prices", "reason": "It knows yesterday's prices.", "then": "the stored records are exactly till"}


def test_an_exception_replaces_the_prediction_and_is_asserted(tmp_path):
    keys = {"signals": {}, "exceptions": EXCEPTION}
    assert "prices down, one host" in red_cases(actors(tmp_path, FALLING_BACK, signals={}))
    project = actors(tmp_path, FALLING_BACK, **keys)
    assert_passes(project, "@ci or @matrix")
    assert "Exception: It knows yesterday's prices." in project.read("features/agent_failure.feature")
    assert "beside an exception: prices down" in project.simmatrix("plan").out
    case = CaseBuilder(project.contract).take_down(["prices"]).then(SIGNAL, SIGNAL).build()
    with SimFleet(project.contract, case) as fleet, pytest.raises(CannotTell, match="an exception of the contract"):
        fleet.run()
        fleet.verify()
    honest = actors(tmp_path, doing(FALLING_BACK, "till"), **keys).generate()
    assert list(red_cases(honest)) == ["prices down, one host"]
    assert "0 scenarios passed, 1 failed" in honest.behave("--tags=@exception", "--tags=@ci").out


def test_stand_ins_play_counts_limits_servers_and_compensation(tmp_path):
    played = {"stand_in": {"payload": {"id": "{{ id }}", "root": "{{ input.root | default(input.id) }}"}}}
    played["stand_in"]["origin"] = "{{ input.root }}"
    agents = {name: keys | played for name, keys in (RETRYING | SERVED).items()}
    agents["desk"]["produces"] = {"subject": "job", "times": 2}
    agents["tally"] = {"consumes": "job", "after": 2, "produces": "both"} | played
    agents["onlooker"] = {"bystander": True, "consumes": "job"} | played
    assert red_cases(actors(tmp_path, agents, signals={})) == {}


def test_a_parent_may_be_a_message_from_an_agent_that_stores_and_ids_are_shown_as_stored(tmp_path):
    agents = {name: SAGA[name] for name in ("stock",)} | {"packer": {"consumes": "orders.*.reserved", "stores": True}}
    project = actors(tmp_path, agents)
    assert red_cases(project) == {}
    stray = "0A1B2C3D-0000-4000-8000-00000000000F"
    project.edit("toy.py", 'cause["root"], cause["id"])', f'cause["root"], {json.dumps(stray)})')
    assert f"its parent {stray} is neither" in red_cases(project)[HEALTHY]


def test_a_limit_that_is_shared_between_signals_fails(tmp_path):
    project = actors(tmp_path, RETRYING).edit("toy.py", 'self.kind, event["root"], self.spec', "self.kind, self.spec")
    assert list(red_cases(project)) == ["mail down, one host, then signal > signal"]


def test_an_exception_is_not_contradicted_where_more_is_down(tmp_path):
    agents = FALLING_BACK | {"audit": {"consumes": "go", "stores": True}}
    exception = EXCEPTION | {"then": "the stored records are exactly till, audit"}
    assert_passes(actors(tmp_path, agents, signals={}, exceptions=exception), "@matrix")
