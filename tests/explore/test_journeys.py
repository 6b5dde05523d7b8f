"""Journeys as scenarios, the claims along them, and `promises.sometimes`."""

import json

import psutil
import pytest

from simmatrix_bdd import FleetFailure, SimFleet
from simmatrix_bdd.explore.attempt import ClaimResult
from simmatrix_bdd.explore.claims import try_claim
from simmatrix_bdd.explore.references import Setup
from simmatrix_bdd.faults.troubles.idle import Idle
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.journey import JourneySignal, write_values
from tests.fleets.inns import inn
from tests.support.probes import probe_project
from tests.support.projects import Project
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")
JOURNEYS = "  A guest cancels: [signal, pay, cancel]\n"


def with_journey(project, entries):
    return project.edit("simmatrix.yaml", JOURNEYS, f"{JOURNEYS}  Another: {entries}\n").generate()


def test_a_journey_reads_in_the_contracts_words_and_holds(tmp_path):
    project = inn(tmp_path).generate()
    assert (
        "  Scenario: A guest pays too late\n"
        "    When the fleet gets a booking (signal)\n"
        "    And the fleet is left alone for 1h\n"
        "    And the fleet gets its payment (pay)\n"
    ) in project.read("features/journeys.feature")
    done = project.behave("--tags=@journey and @ci")
    assert "\n2 scenarios passed, 0 failed" in done.out, done.out


@pytest.mark.parametrize(
    ("defect", "entries", "said"),
    [
        ("refunds twice", "[signal, pay, cancel, cancel]", '"A booking is refunded once" is broken'),
        ("lets a paid one expire", "[signal, pay, {wait: 1d}]", '"A paid booking does not expire" is broken'),
    ],
)
def test_a_journey_fails_on_its_defect_alone(tmp_path, defect, entries, said):
    assert with_journey(inn(tmp_path / "right"), entries).behave("--tags=@journey").code == 0
    done = with_journey(inn(tmp_path / "wrong", defect), entries).behave("--tags=@journey")
    assert said in done.out
    assert "\n2 scenarios passed, 1 failed" in done.out, done.out


def test_a_refusal_is_right_only_under_may_refuse(tmp_path):
    done = inn(tmp_path).edit("simmatrix.yaml", "[409]", "[404]").generate().behave("--tags=@journey")
    assert 'The signal "pay" was not accepted' in done.out
    assert "may_refuse: [409]" in done.out
    assert "\n1 scenario passed, 1 failed" in done.out


def test_an_answer_that_lacks_the_field_is_an_error_that_shows_the_answer(tmp_path):
    done = inn(tmp_path).edit("inn.py", '{"booking": order["id"]}', '{"ref": 1}').generate().behave("--tags=@journey")
    assert '"booking" is not set' in done.out
    assert '"signal" got a reply: {"ref": 1}' in done.out
    assert "0 failed, 2 error" in done.out


def test_earlier_is_the_latest_unless_the_step_names_another_and_promises_see_answers(tmp_path):
    contract = inn(tmp_path).contract
    book, pay = JourneySignal(), JourneySignal("pay")
    case = CaseBuilder(contract).then(book, book, pay, Idle("2m"), pay, JourneySignal("pay", about=1)).build()
    with SimFleet(contract, case) as fleet:
        rows = fleet.run().seen["signals"].dicts()
    first, second = (json.loads(row["answer"])["booking"] for row in rows[:2])
    assert [json.loads(row["payload"])["booking"] for row in rows[2:]] == [second, second, first]
    assert [(row["accepted"], row["status"]) for row in rows[2:]] == [(True, None), (False, 409), (True, None)]
    assert 120 <= rows[3]["at"] - rows[2]["at"] < 125


def test_a_claim_along_a_journey_finds_a_timer_that_a_restart_loses(tmp_path):
    def restarts(project):
        try_claim(Setup(project.contract, "in-process", 0), result := ClaimResult("desk", "restarts"))
        return result.tried

    alone = inn(tmp_path / "alone", "keeps holds in memory").edit("simmatrix.yaml", "{wait: 1h}, ", "")
    assert restarts(inn(tmp_path / "right")) > restarts(alone) > 0
    with pytest.raises(FleetFailure, match=r'(?s)along "A guest pays too late".*desk is stopped.*left alone for 1h'):
        restarts(inn(tmp_path / "wrong", "keeps holds in memory"))


def test_a_restart_that_only_shifts_a_poller_is_not_blamed(tmp_path):
    steps = """
        Scenario: s
          When the fleet gets a booking (signal)
          And the fleet is left alone for 25s
          And desk is stopped
          And desk is started
          And the fleet is left alone for 560s
          Then the fleet ends as it would have without the trouble
    """
    project = inn(tmp_path).edit("inn.py", "+10 minutes", "+590 seconds")
    done = project.feature(steps).behave()
    assert "a timer changes the end state" in done.out, done.out
    assert "0 failed, 1 error" in done.out


@pytest.mark.slow
def test_sometimes_fails_only_a_run_that_selects_everything(tmp_path):
    project = inn(tmp_path).edit("simmatrix.yaml", "[duplicates, crashes, errors]", "[]").generate()
    assert project.behave().code == project.simmatrix("run").code == 0
    project.edit("simmatrix.yaml", JOURNEYS, "").generate()
    for done in (project.behave(), project.simmatrix("run")):
        assert done.code == 1, done.out
        assert 'The promise "A booking is refunded" had no row in any scenario' in done.out
    parts = [project.behave("--tags=@journey"), project.behave("features/journeys.feature")]
    for done in (*parts, project.simmatrix("run", "--tags", "@journey")):
        assert done.code == 0, done.out
        assert 'the promise "A booking is refunded" was not reached' in done.out


def test_on_real_brokers_a_long_wait_is_skipped_and_said(tmp_path):
    need_backend("process")
    project = inn(tmp_path).edit("simmatrix.yaml", "bus: {", "bus: {watch: 1s, ")
    done = project.generate().behave("--tags=@journey", "-Dbackend=process")
    assert "\n1 scenario passed, 0 failed" in done.out, done.out
    assert "skipped: a wait of 1h cannot be tried on real time: it is above bus.timeout" in done.out


def test_a_contract_with_a_flow_has_journeys_that_the_flow_knows_nothing_of(tmp_path):
    agents = {"a": {"consumes": "go", "produces": "out", "stores": True}}
    keys = {
        "signals": {"again": {"payload": "{{ earlier.signal.payload }}"}},
        "journeys": {"Twice": ["signal", "again"]},
        "promises": {"always": {"Two at most": "SELECT 1 FROM notes GROUP BY root HAVING count(*) > 2"}},
    }
    project = Project.toy(tmp_path, agents, **keys).generate()
    assert project.behave("--tags=@ci").code == 0
    assert project.edit("simmatrix.yaml", "> 2", "> 1").behave("--tags=@journey").code == 1


def test_a_day_passes_alike_for_the_agent_jetstream_and_sqlite(tmp_path):
    project = inn(tmp_path).edit("inn.py", "await message.ack()", "await message.nak(delay=36000)")
    case = CaseBuilder(project.contract).then(JourneySignal()).build()
    with SimFleet(project.contract, case) as fleet:
        fleet.signal("mail")
        fleet.apply(Idle("1d"))
        assert sum(each.subject == "mail" for each in fleet.history.delivered) == 3
        assert fleet.world.stores.select("SELECT date('now')").rows == [("2026-01-02",)]
        assert fleet.world.wall_clock().day == 2


def test_connections_that_a_poller_leaves_to_the_garbage_collector_do_not_pile_up(tmp_path):
    with SimFleet(inn(tmp_path).contract) as fleet:
        before = psutil.Process().num_fds()
        fleet.signal()
        fleet.apply(Idle("12h"))
        assert psutil.Process().num_fds() < before + 200


def test_an_agent_that_dies_in_a_long_wait_is_seen_then(tmp_path):
    project = probe_project(tmp_path, "asyncio.get_running_loop().call_later(5000, os._exit, 3)\nawait say(1)")
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        with pytest.raises(FleetFailure, match="exited with status 3"):
            fleet.apply(Idle("1d"))
        assert 5000 <= fleet.world.now() < 5002


ECHO = """
    import os
    from aiohttp import web

    async def echo(request):
        return web.json_response({"name": request.match_info["name"], "body": await request.text()})

    app = web.Application()
    app.router.add_post("/echo/{name:[^/]*}", echo)
    web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]))
"""
TEXTS = ["{{ 7 * 7 }}", '"""\n| <b> # \\ \u2028', "../x?y#z %41", "..", "'; DROP TABLE t; -- $(id) `id` Zoë"]


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_a_value_stays_text_through_gherkin_a_path_and_a_command(tmp_path, backend):
    need_backend(backend)
    text = "{{ earlier.signal.payload.text }}"
    signals = {"path": {"http": f"POST /echo/{text}", "payload": {}}}
    if backend == "process":
        program = "import json, sys; print(json.dumps({'name': sys.argv[1]}))"
        signals["command"] = {"command": ["{{ python }}", "-c", program, text], "payload": {}}
    changed = "SELECT * FROM signals WHERE n > 1 AND answer ->> 'name' IS NOT (SELECT payload ->> 'text' FROM signals)"
    keys = {
        "version": 1,
        "fleet": "echo",
        "backend": backend,
        "bus": {"watch": "0s"},
        "signal": {"agent": "a", "http": "POST /echo/x", "payload": {"text": "plain"}},
        "signals": signals,
        "promises": {"always": {"It is the same": changed}},
        "agents": {"a": {"command": ["{{ python }}", "echo.py"], "env": {"PORT": "{{ port }}"}}},
    }
    scenarios = [
        f'Scenario: s\nWhen the fleet gets one (signal)\n"""\n{write_values({"text": each})}\n"""\n'
        + "".join(f"And the fleet gets another ({name})\n" for name in signals)
        + "Then every signal is accepted, or refused as it may be\nAnd every promise is kept\n"
        + f'And the answer contains "{each[-2:].strip() or "|"}"\n'
        for each in TEXTS
    ]
    project = Project(tmp_path).write("simmatrix.yaml", json.dumps(keys)).write("echo.py", ECHO)
    done = project.feature("".join(scenarios)).behave()
    assert f"\n{len(TEXTS)} scenarios passed, 0 failed" in done.out, done.out
