"""Signals by HTTP, by command and by request."""

import json
from urllib.parse import parse_qsl, unquote

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.report.fleet import describe_fleet
from simmatrix_bdd.scenario.case import CaseBuilder
from tests.fleets.kiosks import ORDER, answer_to, assert_all_hold, clerk, described, door, kiosk, prices, troubles
from tests.support.projects import Project

NASTY = "a/b?c=d&e #'\"; $(touch owned) `x` é\\"
PHONE = {"agent": "door", "command": ["{{ python }}", "phone.py", "{{ port }}"], "payload": {"item": "tea"}}
ASK = {"subject": "ask", "request": True}


def asking_prices(folder):
    env = {"PORT": "{{ port }}", "PRICES": "{{ address.prices }}"}
    return kiosk(folder, {"door": door(instances=[1, 2], needs="prices", env=env), "prices": prices()})


def test_a_fleet_that_is_entered_by_http_passes_its_frontier(tmp_path):
    names = assert_all_hold(asking_prices(tmp_path).generate(), "--tags", "@ci")
    assert "With door stopped for a while, the signal is refused and nothing is kept" in names
    assert "With prices stopped for a while, the fleet keeps nothing; it loses order" in names


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("return 201, seen", "return 500, seen", "From door-1 came status 500"),
        ('note("order", order_id)', "pass", "order"),
        ("return 201, seen", "threading.Event().wait()\n        return 201, seen", "unanswered"),
        ("return 201, seen", "request.connection.close()\n        raise SystemExit\n        return 1, seen", "refused"),
    ],
    ids=["refuses what it did", "accepts and forgets", "never answers", "hangs up"],
)
def test_a_front_door_that_is_wrong_fails(tmp_path, old, new, words):
    project = kiosk(tmp_path, {"door": door()}, bus={"timeout": "8s"}).edit("kiosk.py", old, new)
    with pytest.raises(FleetFailure, match=words):
        answer_to(project)


def test_a_door_that_takes_orders_without_its_prices_fails_where_they_are_down(tmp_path):
    project = asking_prices(tmp_path).edit("kiosk.py", 'return 503, {"error": "no prices"}', "price = 0").generate()
    found = troubles(project, "--tags", "@healthy or @n-1", "--tags", "@ci")
    assert [name.partition(",")[0] for name, trouble in found.items() if trouble] == ["With prices down"]


def test_instances_take_the_signal_in_turn(tmp_path):
    contract = kiosk(tmp_path, {"door": door(instances=2)}).contract
    with SimFleet(contract, CaseBuilder(contract).run("door", 2).build()) as fleet:

        def taker():
            fleet.signal()
            fleet.verify()
            return json.loads(fleet.snapshot.answer.body)["by"]

        assert [taker(), taker(), taker()] == ["door-1", "door-2", "door-1"]
        fleet.kill("door-2")
        assert [taker(), taker()] == ["door-1", "door-1"]


def test_a_door_that_never_listens_is_named(tmp_path):
    project = kiosk(tmp_path, {"door": door()}, bus={"timeout": "6s"}).edit("kiosk.py", "    serve(take)", "    pass")
    with pytest.raises((FleetFailure, CannotTell), match=r"door-1.*port"):
        answer_to(project)


def test_each_step_on_the_answer_holds_and_can_fail(tmp_path):
    steps = {
        "the signal is accepted": "the signal is refused",
        "the answer has status 201": "the answer has status 200",
        'the answer contains "/orders"': 'the answer contains "/basket"',
        'the answer field "price" is "3"': 'the answer field "price" is "4"',
        'the answer field "headers.X-Shop" is "the corner"': 'the answer field "headers.X-Nothing" is "x"',
    }
    project = kiosk(tmp_path, {"door": door()}, signal=ORDER | {"headers": {"X-Shop": "the corner"}})
    scenarios = {"true": "\n    And ".join(steps)} | {wrong: wrong for wrong in steps.values()}
    text = "".join(f"  Scenario: {name}\n    When one signal is sent\n    Then {s}\n" for name, s in scenarios.items())
    found = troubles(project.feature(text))
    assert {name: trouble.partition(":")[0] for name, trouble in found.items()} == {
        "true": "",
        **dict.fromkeys(steps.values(), "failed"),
    }


def test_a_named_signal_may_be_meant_to_be_turned_away(tmp_path):
    unicorn = {"payload": {"item": "unicorn"}, "status": 422, "dropped_by": "door"}
    project = kiosk(tmp_path, {"door": door()}, signals={"unicorn": unicorn})
    assert answer_to(project, "unicorn") == {"error": "sold out"}
    assert "| status 422 |" in project.generate().read("features/agent_failure.feature")
    with pytest.raises(FleetFailure, match="status 500"):
        answer_to(project.edit("kiosk.py", "return 422", "return 500"), "unicorn")


def test_text_stays_text_in_a_path_a_header_and_a_form(tmp_path, monkeypatch):
    monkeypatch.setenv("NASTY", NASTY)
    headers = {"Content-Type": "application/x-www-form-urlencoded", "X-Note": "{{ env.NASTY }}"}
    signal = {"agent": "door", "http": "PUT /orders/{{ env.NASTY }}?q={{ env.NASTY }}", "headers": headers}
    seen = answer_to(kiosk(tmp_path, {"door": door()}, signal=signal | {"payload": {"note": "{{ env.NASTY }}"}}))
    path, query = seen["path"].split("?")
    assert [unquote(segment) for segment in path.split("/")] == ["", "orders", NASTY]
    assert parse_qsl(query) == [("q", NASTY)]
    assert parse_qsl(bytes.fromhex(seen["hex"]).decode()) == [("note", NASTY)]
    assert seen["headers"]["X-Note"].encode("latin-1").decode() == NASTY


def test_a_header_cannot_be_made_into_two(tmp_path, monkeypatch):
    monkeypatch.setenv("NASTY", "x\r\nX-Admin: yes")
    with pytest.raises(CannotTell, match="X-Note would have a line break"):
        answer_to(kiosk(tmp_path, {"door": door()}, signal=ORDER | {"headers": {"X-Note": "{{ env.NASTY }}"}}))


def test_each_signal_gets_a_fresh_copy_of_its_files(tmp_path):
    signal = ORDER | {"files": {"photo": "a crow.txt"}, "payload": {"photo": "{{ files.photo }}"}}
    project = kiosk(tmp_path, {"door": door()}, signal=signal).write("a crow.txt", "caw")
    with SimFleet(project.contract) as fleet:
        paths = set()
        for _ in range(2):  # the door removes what it has read
            fleet.signal()
            fleet.verify()
            seen = json.loads(fleet.snapshot.answer.body)
            assert seen["photo"] == "caw"
            paths.add(json.loads(bytes.fromhex(seen["hex"]))["photo"])
    assert (len(paths), project.read("a crow.txt")) == (2, "caw")


def test_a_command_gets_its_arguments_as_text_and_its_exit_status_decides(tmp_path, monkeypatch):
    monkeypatch.setenv("NASTY", NASTY)
    signal = PHONE | {"command": [*PHONE["command"], "{{ env.NASTY }}", "{{ payload }}"]}
    project = kiosk(tmp_path, {"door": door()}, signal=signal)
    assert answer_to(project) == {"arguments": [NASTY, '{"item": "tea"}']}
    assert not (tmp_path / "owned").exists()
    with pytest.raises(FleetFailure, match=r"(?s)exit status 1.*HTTP Error 500"):
        answer_to(project.edit("kiosk.py", "return 201, seen", "return 500, seen"))


def test_a_command_that_does_not_exist_is_not_the_fleets_fault(tmp_path):
    with pytest.raises(CannotTell, match="no-such-client"):
        answer_to(kiosk(tmp_path, {"door": door()}, signal=PHONE | {"command": ["no-such-client", "{{ port }}"]}))


@pytest.mark.parametrize("key", ["payload_file", "payload"])
def test_a_request_carries_headers_and_bytes(tmp_path, key):
    blob = bytes(range(256))
    (tmp_path / "question.bin").write_bytes(blob)
    signal = ASK | {"headers": {"Trace": "t-{{ seq }}"}, key: "question.bin"}
    project = kiosk(tmp_path, {"clerk": clerk()}, signal=signal)
    if key == "payload":
        blob = b"\xff\x00{{"
        project.edit("simmatrix.yaml", '"question.bin"', '!!binary "/wB7ew=="')
    seen = answer_to(project)
    assert (bytes.fromhex(seen["hex"]), seen["headers"]["Trace"].removeprefix("t-").isdigit()) == (blob, True)


def test_a_request_that_is_not_answered_fails(tmp_path):
    project = kiosk(tmp_path, {"clerk": clerk()}, signal=ASK, bus={"timeout": "8s"})
    names = assert_all_hold(project.generate(), "--tags", "@ci")
    assert "With clerk stopped for a while, the signal is refused and nothing is kept" in names
    with pytest.raises(FleetFailure, match="No answer came"):
        answer_to(project.edit("kiosk.py", "await message.respond(", "print("))


def test_a_request_works_in_process(tmp_path):
    signal = {"subject": "go", "request": True, "headers": {"A": "b"}}
    project = Project.toy(tmp_path, {"desk": {"serves": "go"}}, signal=signal).generate()
    assert "With desk stopped for a while, the signal is refused and nothing is kept" in assert_all_hold(
        project, "--tags", "@ci"
    )
    found = troubles(project.edit("toy.py", "await message.respond(", "print("), "--tags", "@ci and @healthy")
    assert ["No answer came" in trouble for trouble in found.values()] == [True]


def test_a_front_door_is_killed_between_its_commit_and_its_publish(tmp_path):
    project = kiosk(tmp_path, {"door": door()}, faults=["killed", "stopped"]).feature("""
      Scenario: lost
        When door is killed while handling a signal
        Then the stored records are exactly order
        And the published messages are exactly none
    """)
    assert "no scenario tries stopped on door" in project.simmatrix("generate").out
    arguments = "--tags", "not @matrix and not @fault"
    assert {"lost", "Recovery after door is killed while handling a signal"} <= assert_all_hold(project, *arguments)
    lock = 'open(os.environ["DB"] + ".lock", "x").close()'
    project.edit("kiosk.py", "    serve(take)", f"    {lock}\n    serve(take)")
    assert "FileExistsError" in troubles(project, *arguments)["Recovery after door is killed while handling a signal"]


def test_the_report_counts_what_an_agent_does_for_a_named_signal_only(tmp_path):
    contract = described(tmp_path, {"door": door(), "clerk": clerk()}, signals={"question": ASK}).contract
    assert describe_fleet(contract)["agents"]["clerk"]["loses_records"] == ["question"]


def test_a_run_says_where_the_answer_is_left_open(tmp_path):
    assert "the answer to a signal is not checked while prices is down" in gaps(asking_prices(tmp_path).contract)


def test_a_promise_can_read_the_json_of_a_signal_that_nobody_was_there_to_take(tmp_path):
    promises = {"always": {"Nothing is free": "SELECT * FROM signals WHERE json_extract(payload, '$.price') = 0"}}
    project = kiosk(tmp_path, {"door": door()}, promises=promises, backend="in-process").feature("""
      Scenario: down
        Given the fleet runs without door
        When one signal is sent
        Then every promise is kept
    """)
    assert_all_hold(project)
