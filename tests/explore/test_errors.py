"""`errors` at another agent's port, at a bucket and in a fleet that only answers; on real brokers; and by hand."""

import json
import re
import shutil

import pytest

from benchmarks.error_defects import DEFECTS, STYLES
from simmatrix_bdd import ContractError
from simmatrix_bdd.errors import FleetFailure, Skip
from tests.fleets.kiosks import need_namespaces
from tests.fleets.tollroads import scenario
from tests.fleets.value_fleets import tried
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, need_backend

ENDS_WELL = "And one signal is sent", "Then the fleet ends as it would have without the trouble"


def fleet(folder, style, agents, **keys):
    shutil.copytree(TOY / "cloakroom", folder, dirs_exist_ok=True)
    shutil.copy(FLEET / "Dockerfile", folder)
    contract = {
        "version": 1,
        "fleet": "cloakroom",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "STYLE": style},
        "signal": {"subject": "coat", "payload": {"id": "{{ id }}"}},
        "bus": {"timeout": "10s", "quiet": "200ms"},
        "database": {"schema": "coats.sql", "queries": {"records": "SELECT * FROM coats"}},
        "agents": {name: {"python": f"cloakroom:{name}"} | own for name, own in agents.items()},
    }
    project = Project(folder).write("coats.sql", "CREATE TABLE coats (id, type);")
    return project.write("simmatrix.yaml", json.dumps(contract | keys))


def with_rack(folder, style="careful", *, port=None, **counter):
    address = f"localhost:{port}" if port else "{{ address.rack }}"
    counter |= {"consumes": "coat", "needs": "rack", "type": "coat", "stores": True, "env": {"RACK": address}}
    rack = {"env": {"PORT": "{{ port }}"}, "service": "rack"} | ({"port": port} if port else {})
    docker = {"compose": "compose.yml", "broker": "bus", "data_dir": "/data"}
    return fleet(folder, style, {"counter": counter | {"service": "counter"}, "rack": rack}, docker=docker)


def with_bucket(folder, style="careful"):
    bus = {"jetstream": True, "buckets": ["tally"]}
    return fleet(folder, style, {"clerk": {}}, bus=bus, databases={"tally": {"kv": "tally"}})


def only_answering(folder, style="careful", **enquiries):
    agents = {"enquiries": enquiries | {"consumes": "enquiry", "needs": "hours"}, "hours": {"serves": "hours"}}
    return fleet(folder, style, agents, signal={"subject": "enquiry", "request": True})


def failure_of(project, agent, backend="in-process"):
    with pytest.raises(FleetFailure, match=f"^{agent} does not survive an error") as failure:
        tried(project.contract, agent, "errors", backend=backend)
    return str(failure.value)


def by_hand(project, step, backend="in-process"):
    return project.feature(scenario(f"When {step}", *ENDS_WELL)).behave(f"-Dbackend={backend}").out


def test_a_call_to_another_agent_fails_in_six_ways(tmp_path):
    assert tried(with_rack(tmp_path).contract, "counter", "errors").tried == 6


def test_an_agent_that_is_only_called_at_its_port_has_points_too(tmp_path):
    assert tried(with_rack(tmp_path).contract, "rack", "errors").tried == 1
    assert "coats   undisturbed 1 row, found 0" in failure_of(with_rack(tmp_path / "b", "rack hides its error"), "rack")


@pytest.mark.parametrize(
    ("style", "told"),
    [
        ("rack hangs a coat twice", r'"rack: POST /coats" loses its answer.*tried again.*found 2'),
        ("no timeout", "is never answered.*still waits for the answer after 600s"),
        ("gives up", r'its connection to "rack" is refused.*gives_up_on: \[rack\]'),
    ],
)
def test_a_call_to_another_agent_that_is_handled_badly_is_red(tmp_path, style, told):
    assert re.search(f"(?s){told}", failure_of(with_rack(tmp_path, style), "counter"))


@pytest.mark.parametrize("agent", ["counter", "rack"])
def test_a_caller_may_give_up_on_its_own_error_and_on_one_that_is_passed_on(tmp_path, agent):
    assert tried(with_rack(tmp_path, "gives up", gives_up_on=["rack"]).contract, agent, "errors").tried


@pytest.mark.parametrize(("backend", "port"), [("process", None), ("process", 8123), ("docker", None)])
def test_a_lost_answer_from_another_agent_on_real_backends(tmp_path, backend, port):
    need_backend(backend)
    if port:
        need_namespaces()
    step = 'call 1 of counter to "rack" loses its answer'
    steps = f"When {step}", "And one signal is sent", "Then the stored records are exactly coat"
    for style, verdict in (("careful", "1 scenario passed"), ("rack hangs a coat twice", r"coat +1 +2")):
        out = with_rack(tmp_path, style, port=port).feature(scenario(*steps)).behave(f"-Dbackend={backend}").out
        assert re.search(verdict, out), out


def test_a_bucket_fails_when_it_is_read_and_when_it_is_written(tmp_path):
    assert tried(with_bucket(tmp_path).contract, "clerk", "errors").tried == 4
    assert '"tally: put" is never answered' in failure_of(with_bucket(tmp_path / "b", "tallies twice"), "clerk")


@pytest.mark.parametrize("style", ["careful", "stays silent"])
def test_a_fleet_that_only_answers_may_refuse(tmp_path, style):
    assert tried(only_answering(tmp_path, style).contract, "enquiries", "errors").tried == 2


def test_it_may_make_an_answer_up_only_if_it_may_give_up(tmp_path):
    assert '{"hours": "closed"}' in failure_of(only_answering(tmp_path, "makes an answer up"), "enquiries")
    allowed = only_answering(tmp_path / "b", "makes an answer up", gives_up_on=["hours"])
    assert tried(allowed.contract, "enquiries", "errors").tried == 2


def test_an_agent_that_asks_nothing_is_not_tried(tmp_path):
    with pytest.raises(Skip, match="it asks nothing of a store"):
        tried(only_answering(tmp_path).contract, "hours", "errors")


def test_a_mistyped_name_in_gives_up_on_is_refused(tmp_path):
    with pytest.raises(ContractError, match=r'unknown stub, agent or store "rak"; did you mean "rack"'):
        _ = with_rack(tmp_path, gives_up_on=["rak"]).contract


@pytest.mark.parametrize(
    ("step", "told"),
    [
        ('call 2 of counter to "rack" gets a 503', 'What counter asked.*call to "rack: POST /coats"'),
        ('statement 1 of rack to "main" loses its answer', "this cannot happen.*finds the store locked"),
        ('call 1 of counter to "rak" gets a 503', 'unknown store, stub or agent "rak"'),
    ],
)
def test_a_step_that_does_not_come_about_is_no_verdict(tmp_path, step, told):
    assert re.search(f"(?s){told}.*0 scenarios passed, 0 failed, 1 error", by_hand(with_rack(tmp_path), step))


@pytest.mark.parametrize("backend", ["process"])
@pytest.mark.parametrize(
    ("style", "step"),
    [
        ("exits, and is started again", 'call 1 of billing to "bank" is never answered'),
        ("tries again in place", 'publish 1 of billing to "JetStream" is never answered'),
        ("hands the message back, with a delay", 'request 1 of billing to "prices" finds no responders'),
        ("hands the message back at once", 'ack 1 of ledger to "JetStream" never arrives'),
    ],
)
def test_a_correct_style_passes_on_real_brokers(tmp_path, backend, style, step):
    need_backend(backend)
    assert "1 scenario passed" in by_hand(Project(STYLES[style].copy_to(tmp_path)), step, backend)


@pytest.mark.parametrize("backend", ["process"])
@pytest.mark.parametrize(
    ("defect", "way", "told"),
    [
        ("draws a new key for each try", "loses its answer", "with a new Idempotency-Key.*called bank twice"),
        ("calls with no timeout", "is never answered", "still waits for the answer after 8s.*raise bus.timeout"),
    ],
)
def test_a_defect_is_caught_on_real_brokers(tmp_path, backend, defect, way, told):
    need_backend(backend)
    project = Project(DEFECTS[defect].copy_to(tmp_path)).edit("simmatrix.yaml", "bus:\n", "bus:\n  timeout: 8s\n")
    out = by_hand(project, f'call 1 of billing to "bank" {way}', backend)
    assert re.search(f"(?s){told}.*0 scenarios passed, 1 failed", out), out
