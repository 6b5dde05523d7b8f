"""Work that shows neither on the bus nor in the database, and instances that are meant to act as one."""

import pytest

from simmatrix_bdd import CannotTell, ContractError, FleetFailure, Rows, SimFleet
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.support.projects import Project
from tests.support.rig import need_backend

QUEUE = 'f"{AGENT}-{index}" if SPEC.get("queue") else ""'


def mailing(folder, mailer=None, **keys):
    mailer = {"consumes": "mail", "instances": [1, 2], "queue": True} | (mailer or {})
    return Project.toy(folder, {"desk": {"consumes": "go", "produces": "mail"}, "mailer": mailer}, **keys)


def verify(project, counts, backend="in-process", seed=0):
    case = CaseBuilder(project.contract).run(*counts).then(SIGNAL).build()
    with SimFleet(project.contract, case, backend=backend, seed=seed) as fleet:
        fleet.run()
        fleet.verify()


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_subscriptions_are_held_against_queue(tmp_path, backend):
    need_backend(backend)
    project = mailing(tmp_path)
    verify(project, ("mailer", 2), backend)
    with pytest.raises(FleetFailure, match="mailer subscribes to mail in different queue groups"):
        verify(project.edit("toy.py", QUEUE, 'ME if SPEC.get("queue") else ""'), ("mailer", 2), backend)
    with pytest.raises(FleetFailure, match="mailer subscribes to mail without a queue group, but the contract says"):
        verify(mailing(tmp_path, {"x-does": {"queue": False}}), ("mailer", 2), backend)


def test_a_lone_instance_is_held_to_queue_only_where_no_case_runs_several(tmp_path):
    verify(mailing(tmp_path, {"x-does": {"queue": False}}), ("mailer", 1))
    with pytest.raises(FleetFailure, match="without a queue group"):
        verify(mailing(tmp_path, {"x-does": {"queue": False}, "instances": 1}), ("mailer", 1))


def test_a_queue_group_that_the_contract_lacks_matters_only_between_instances(tmp_path):
    project = mailing(tmp_path, {"queue": False, "x-does": {"queue": True}})
    verify(project, ("mailer", 1))
    with pytest.raises(FleetFailure, match=r"share the queue group .* the contract lacks queue: true"):
        verify(project, ("mailer", 2))


def test_a_server_is_held_against_queue_too(tmp_path):
    agents = {"s": {"consumes": "go", "produces": "out", "needs": "q"}, "q": {"serves": "ask", "queue": True}}
    verify(Project.toy(tmp_path, agents), ("q", 2))
    agents["q"]["x-does"] = {"queue": False}
    with pytest.raises(FleetFailure, match="q subscribes to ask without a queue group"):
        verify(Project.toy(tmp_path, agents), ("q", 2))


def test_what_a_sink_gets_is_a_cell_of_the_features(tmp_path):
    project = mailing(tmp_path, {"queue": False}).generate()
    assert "| delivered | mailer x2 |" in project.read("features/multiplicity.feature")
    assert project.behave("--tags=@ci").code == 0
    done = project.edit(
        "toy.py",
        'for entry in listed(spec["consumes"]):',
        'for entry in listed(spec["consumes"]) * (1 + (AGENT == "mailer")):',
    ).behave("--tags=@healthy")
    assert done.code == 1
    assert "mailer got 2 messages on mail" in done.out


def test_a_sink_whose_messages_go_to_another_agents_queue_group_is_missed(tmp_path):
    agents = {"s": {"consumes": "go", "produces": "x"}, "a": {"consumes": "x"}, "b": {"consumes": "x"}}
    with pytest.raises(FleetFailure, match=r"delivered +expected +found"):
        verify(Project.toy(tmp_path, agents).edit("toy.py", QUEUE, '"all"'), ("s", 1))


def test_chaos_strikes_the_largest_number_of_instances_too(tmp_path):
    project = mailing(tmp_path, {"stores": True}, faults=["broker"]).generate()
    assert project.behave("--tags=@chaos").code == 0
    late_twin = "    await asyncio.Event().wait()"
    only_the_second = """    while bus.stats["reconnects"] == 0 or ME != "mailer-2":
        await asyncio.sleep(0.05)
    await bus.subscribe("mail", cb=partial(handler.receive, "mail"))
"""
    done = project.edit("toy.py", late_twin, only_the_second + late_twin).behave("--tags=@chaos")
    assert (done.code, "2 scenarios passed, 1 failed" in done.out) == (1, True), done.out
    assert "is restarted, with 2 instances" in done.out.partition("Failing scenarios")[2]


def joining(folder, **join):
    join = {"consumes": ["a", "b"], "trigger": "all", "produces": "c", "queue": True, "instances": [1, 2]} | join
    return Project.toy(folder, {"s": {"consumes": "go", "produces": ["a", "b"]}, "j": join})


PLAYED = {"stand_in": {"payload": {"id": "{{ input.id }}"}, "origin": "{{ input.root }}"}}


@pytest.mark.parametrize("trigger", ["any", "all"])
def test_a_join_in_a_queue_group_is_chance_and_the_run_says_so(tmp_path, trigger):
    project = joining(tmp_path, trigger=trigger, **PLAYED).generate()
    with pytest.raises(CannotTell, match="may reach different instances of j"):
        verify(project, ("j", 2))
    done = project.simmatrix("run", "--full", "--tags=not @process")
    assert done.code == 0, done.out
    assert "several instances of j split the inputs of one origin have no scenario" in done.out
    streamed = project.read("simmatrix-results/results.jsonl").count('"row":')
    assert (streamed, Rows(project.contract).total) == (6, 8)


@pytest.mark.parametrize(("join", "backend"), [({}, "in-process"), (PLAYED, "in-process"), (PLAYED, "process")])
def test_a_join_that_shares_its_state_acts_as_one(tmp_path, join, backend):
    need_backend(backend)
    project = joining(tmp_path, shared_state=True, **join)
    for seed in range(8 if backend == "in-process" else 1):
        verify(project, ("j", 4), backend, seed)


def test_a_join_that_only_claims_to_share_its_state_fails(tmp_path):
    project = joining(tmp_path, shared_state=True, **{"x-does": {"shared_state": False}})
    with pytest.raises(FleetFailure, match="j got 2 messages on a, b and published none"):
        for seed in range(8):
            verify(project, ("j", 2), seed=seed)


def test_shared_state_needs_a_queue_group(tmp_path):
    with pytest.raises(ContractError, match="add queue: true"):
        joining(tmp_path, shared_state=True, queue=False).contract  # noqa: B018
