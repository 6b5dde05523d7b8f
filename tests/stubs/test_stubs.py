"""Outside services: what they answer, how they fail, and how their calls count."""

import json
import socket

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.contract.keys.stubs import Stub
from simmatrix_bdd.stubs.routes import find_route
from tests.fleets.kiosks import BANK, answer_to, assert_all_hold, door, kiosk, till, troubles

CHARGE = "receipt = await asyncio.to_thread(charge, order)"
TWICE = f"{CHARGE}\n            {CHARGE}"


def banking(folder, bank=None, **keys):
    return kiosk(folder, {"door": door(), "till": till()}, stubs={"bank": BANK | (bank or {})}, **keys)


def test_a_correct_fleet_holds_with_its_bank_down_failing_and_slow(tmp_path):
    names = assert_all_hold(banking(tmp_path).generate(), "--tags", "@ci and @stub")
    assert names == {f"With bank {state}, the fleet keeps order" for state in ("down", "failing", "slow")}
    text = (tmp_path / "features/agent_failure.feature").read_text()
    assert "Examples: Trouble at an outside service: the fleet loses charge" in text
    assert "Examples: With bank slow: nothing is lost" in text


@pytest.mark.parametrize(
    ("old", "new", "red"),
    [
        ('print("not charged:", error)\n            return', 'receipt = {"amount": 0}', {"down", "failing"}),
        ("except OSError as error", "except urllib.error.HTTPError as error", set()),
        ('order["order"]})', 'order["order"]}, timeout=0.5)', {"slow"}),
    ],
    ids=["books what was not paid", "logs a refused connection", "gives up on a slow bank"],
)
def test_only_the_troubles_that_a_defect_needs_go_red(tmp_path, old, new, red):
    project = banking(tmp_path, bus={"timeout": "12s"}).edit("kiosk.py", old, new).generate()
    found = troubles(project, "--tags", "@ci and @stub")
    assert {name.split()[2].strip(",") for name, trouble in found.items() if trouble.startswith("failed")} == red


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_the_callers_http_proxy_is_not_used_for_a_stub(tmp_path, monkeypatch, backend):
    project = banking(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "example.invalid")
        with SimFleet(project.contract, backend=backend) as fleet:
            assert len(fleet.run().calls) == 1


def test_a_card_that_is_charged_twice_shows_unless_the_bank_knows_the_key(tmp_path):
    with pytest.raises(FleetFailure, match="till-1 called POST /charges 2 times"):
        answer_to(banking(tmp_path).edit("kiosk.py", CHARGE, TWICE))
    project = banking(tmp_path, {"idempotency_key": "idempotency-key"}).edit("kiosk.py", CHARGE, TWICE)
    answer_to(project)
    with pytest.raises(FleetFailure, match="2 times"):
        answer_to(project.edit("kiosk.py", 'order["order"]})', "uuid.uuid4().hex})"))


def test_a_card_that_is_never_charged_shows(tmp_path):
    project = banking(tmp_path, bus={"timeout": "12s"}).edit("kiosk.py", CHARGE, 'receipt = {"amount": 3}')
    with pytest.raises(FleetFailure, match=r"(?s)calls.*bank\s+1\s+0"):
        answer_to(project)


def test_an_unknown_route_fails_and_is_named_though_the_agent_does_not_mind(tmp_path):
    extra = "with __import__('contextlib').suppress(OSError):\n            call(os.environ['BANK'] + '/rates?c=EUR')\n"
    project = banking(tmp_path).edit("kiosk.py", "def charge(order):\n", f"def charge(order):\n        {extra}")
    with pytest.raises(FleetFailure, match=r"till-1 called GET /rates\?c=EUR on the stub bank, which has no such"):
        answer_to(project)
    project.edit("simmatrix.yaml", '"routes": {', '"routes": {"GET /rates": {"json": [], "counted": false},')
    answer_to(project)


def test_an_answer_that_cannot_be_made_is_not_the_fleets_fault(tmp_path):
    with pytest.raises(CannotTell, match="the stub bank cannot answer POST /charges"):
        answer_to(banking(tmp_path).edit("simmatrix.yaml", "input.price", "input.cost"))


def test_a_stub_can_change_while_the_fleet_runs(tmp_path):
    project = banking(tmp_path).feature("""
      Scenario: ups and downs
        When one signal is sent
        And the outside service bank is now down
        And one signal is sent
        And the outside service bank is now failing
        And one signal is sent
        Then bank has taken exactly 1 call
        When bank is started
        And one signal is sent
        Then bank has taken exactly 2 calls
        And bank has taken at most 2 calls
        And bank has taken a call that contains "Idempotency-Key"
        And the stored records are exactly order x4, charge x2
      Scenario: too many
        When one signal is sent
        Then bank has taken at most 0 calls
      Scenario: not said
        When one signal is sent
        Then bank has taken a call that contains "caviar"
    """)
    found = troubles(project)
    assert found.pop("ups and downs") == ""
    assert [trouble.partition(":")[0] for trouble in found.values()] == ["failed", "failed"]


def test_the_answer_is_made_from_the_call(tmp_path):
    with SimFleet(banking(tmp_path).contract) as fleet:
        fleet.signal()
        assert {"kind": "charge", "detail": "3"} in fleet.snapshot.rows("notes")


def test_calls_stand_in_the_sequence_diagram_and_in_goldens(tmp_path):
    project = banking(tmp_path).feature("""
      Scenario: golden
        When one signal is sent
        Then the trace matches the golden "sale"
        And bank has taken exactly 1 call
    """)
    assert_all_hold(project, "-D", "goldens=record")
    assert_all_hold(project)
    assert "POST /charges" in project.read("goldens/sale.json")
    assert troubles(project.edit("kiosk.py", CHARGE, TWICE))["golden"].startswith("failed")
    (result,) = map(json.loads, project.read("simmatrix-results/results.jsonl").splitlines())
    assert sum("POST /charges" in str(entry) for entry in result["evidence"]["sequence"]) == 2
    assert "POST /charges" in project.read("simmatrix-results/report.html")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("GET /cards/7", 201),
        ("GET /cards/a%2Fb?x=1", 201),
        ("GET /cards/7/limit", None),
        ("POST /cards/7", None),
        ("GET /find?page=2&q=a+b", 202),
        ("GET /find?q=c", None),
        ("GET /v1.0/models/m:run", 203),
        ("GET /v1x0/models/m:run", None),
    ],
)
def test_routes_match_by_method_path_and_the_query_that_they_name(line, status):
    lines = {"GET /cards/*": 201, "GET /find?q=a%20b": 202, "GET /v1.0/models/*:run": 203}
    route = find_route(Stub(routes={key: {"status": value} for key, value in lines.items()}), line)
    assert lines.get(route) == status


def test_a_stub_can_be_an_open_question(tmp_path):
    pending = {"down": "bank", "reason": "Nobody has decided whether to sell on credit."}
    project = banking(tmp_path, pending=pending).edit("kiosk.py", "return\n", 'receipt = {"amount": 0}\n')
    found = troubles(project.generate(), "--tags", "@stub and not @matrix")
    assert {name.split()[2] for name, trouble in found.items() if "sell on credit" in trouble} == {"down,", "failing,"}
