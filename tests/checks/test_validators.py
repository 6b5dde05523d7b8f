import dataclasses
import json
import xml.etree.ElementTree as ET

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.checks.validators.loading import built_in, make_validator
from simmatrix_bdd.faults.chaos.delayed import Delayed
from simmatrix_bdd.faults.chaos.dropped import Dropped
from simmatrix_bdd.faults.chaos.duplicated import Duplicated
from simmatrix_bdd.faults.chaos.killed import Killed
from simmatrix_bdd.faults.chaos.malformed import Malformed
from simmatrix_bdd.faults.chaos.paused import Paused
from simmatrix_bdd.scenario.events import HEAL, RECOVER, SIGNAL, Kill, Resume, Stop
from tests.support.projects import Project

PAIR = {"s": {"consumes": "go", "produces": "raw"}, "c": {"consumes": "raw", "produces": "done", "window": "1s"}}
HEALTHY = "When one signal is sent\nThen the DB has exactly 1 entity\n"
GROUNDS = '("grounds", uid, e["kind"], e["sensor"]) for e in events'


def judged(project, use, events=(SIGNAL,), **settings):
    with SimFleet(project.contract) as fleet:
        for event in events:
            fleet.apply(event)
        return make_validator(fleet.contract, use, settings).judge(fleet.view())


@pytest.mark.parametrize("use", built_in())
def test_a_healthy_fleet_passes(tmp_path, use):
    assert judged(Project.toy(tmp_path, PAIR), use, [SIGNAL, SIGNAL])[0] == "passed"


@pytest.mark.parametrize(
    ("use", "settings", "events", "words"),
    [
        ("no-duplicates", {"key": "sensor"}, [SIGNAL, SIGNAL], "s-1 published the same message"),
        ("latency", {"max": "900ms"}, [SIGNAL], "from signal to outcome took 1.000s"),
        ("outage", {"max": "1s"}, [SIGNAL, Stop("s"), SIGNAL], "still degraded at the end"),
    ],
)
def test_trouble_fails_its_validator(tmp_path, use, settings, events, words):
    outcome, message = judged(Project.toy(tmp_path, PAIR), use, events, **settings)
    assert (outcome, words in message) == ("failed", True), message


@pytest.mark.parametrize(
    ("use", "old", "new", "words"),
    [
        (
            "no-duplicates",
            '    if "serves"',
            '    await bus.subscribe(SPEC["consumes"])\n    if "serves"',
            "was handed the same",
        ),
        (
            "no-errors-logged",
            "        event = cause |",
            "        print('ERROR: disk')\n        event = cause |",
            "s-1: ERROR: disk",
        ),
        ("state", GROUNDS, GROUNDS.replace("uid", "'gone'"), "orphan evidence: there is no entity gone"),
        ("state", GROUNDS, GROUNDS + " * 2", "2 pieces of s evidence, but 1 were published"),
        ("state", GROUNDS, GROUNDS + "[1:]", "c got 1 messages, but there are 0 pieces"),
    ],
)
def test_a_defect_fails_its_validator(tmp_path, use, old, new, words):
    outcome, message = judged(Project.toy(tmp_path, PAIR).edit("toy.py", old, new), use)
    assert (outcome, words in message) == ("failed", True), message


@pytest.mark.parametrize(
    ("use", "settings", "events"),
    [
        ("no-duplicates", {}, [Duplicated("s"), Duplicated("c"), SIGNAL, RECOVER]),
        ("no-duplicates", {}, [Malformed("c"), Malformed("c"), RECOVER]),
        ("latency", {}, [Delayed("s", "9s"), SIGNAL, RECOVER]),
        ("latency", {}, [Paused("s"), SIGNAL, SIGNAL, SIGNAL, Resume("s"), SIGNAL]),
        ("outage", {"max": "100ms"}, [Kill("c"), SIGNAL, SIGNAL, HEAL, SIGNAL]),
        ("outage", {"max": "100ms"}, [Dropped("s"), SIGNAL, RECOVER]),
        ("outage", {"max": "100ms"}, [Killed("s"), RECOVER]),
    ],
)
def test_the_harnesss_own_copies_delays_and_waits_are_not_held_against_the_fleet(tmp_path, use, settings, events):
    outcome, message = judged(Project.toy(tmp_path, PAIR), use, events, **settings)
    assert outcome == "passed", message


@pytest.mark.parametrize(
    ("use", "old", "new", "words"),
    [
        (
            "no-duplicates",
            'in listed(self.spec.get("produces", []))',
            'in ["raw"] * 2 * (AGENT == "s")',
            "s-1 published",
        ),
        (
            "latency",
            "        event = cause |",
            "        await asyncio.sleep(3)\n        event = cause |",
            "s took 3.000s",
        ),
        ("outage", "    bus = await", "    await asyncio.sleep(5)\n    bus = await", "degraded for 5.0"),
    ],
)
def test_a_defect_still_fails_its_validator_beside_faults(tmp_path, use, old, new, words):
    events = [Duplicated("s"), Kill("c"), SIGNAL, HEAL, SIGNAL]
    settings = {"max": "4s"} if use == "outage" else {}
    outcome, message = judged(Project.toy(tmp_path, PAIR).edit("toy.py", old, new), use, events, **settings)
    assert (outcome, words in message) == ("failed", True), message


def test_equal_answers_to_equal_signals_are_no_duplicates(tmp_path):
    project = Project.toy(tmp_path, {"s": PAIR["s"]}, signal={"subject": "go", "payload": {"id": "sensor1"}})
    project.edit("toy.py", "json.dumps(event)", "json.dumps(cause)")
    assert judged(project, "no-duplicates", [SIGNAL, SIGNAL])[0] == "passed"
    project.edit("toy.py", 'in listed(self.spec.get("produces", []))', 'in ["raw", "raw"]')
    assert judged(project, "no-duplicates", [SIGNAL, SIGNAL])[0] == "failed"


@pytest.mark.parametrize("events", [[Paused("q"), SIGNAL, SIGNAL], [Paused("q"), SIGNAL], [Killed("s")]])
def test_outage_counts_neither_a_wait_in_vain_nor_the_work_before_a_kill(tmp_path, events):
    agents = {"s": PAIR["s"] | {"needs": "q"}, "q": {"serves": "ask"}}
    project = Project.toy(tmp_path, agents).edit(
        "toy.py", "        for needed in", "        await asyncio.sleep(1.2)\n        for needed in"
    )
    project.edit("toy.py", "timeout=2", "timeout=0.1")
    assert judged(project, "outage", [*events, RECOVER], max="1s")[0] == "passed"


def test_outage_sees_a_sink_that_is_down(tmp_path):
    project = Project.toy(tmp_path, {"s": PAIR["s"], "k": {"consumes": "raw", "stores": True}})
    assert judged(project, "outage", [Stop("k"), SIGNAL], max="1ms")[0] == "failed"


def test_one_agents_logging_setup_silences_no_other_agent_or_case(tmp_path):
    setup = "import logging.config\nlogging.config.dictConfig({'version': 1})\nSPEC = json"
    project = Project.toy(tmp_path, PAIR).edit("toy.py", "SPEC = json", setup)
    project.edit("toy.py", "event = cause |", "logging.getLogger('app').error('ERROR')\n        event = cause |")
    assert [judged(project, "no-errors-logged")[0] for _ in range(2)] == ["failed"] * 2


def test_state_finds_a_broken_foreign_key(tmp_path):
    project = Project.toy(tmp_path, PAIR).edit("toy.sql", "kind TEXT, sensor", "kind TEXT REFERENCES kinds, sensor")
    project.write("toy.sql", project.read("toy.sql") + "CREATE TABLE kinds (name TEXT PRIMARY KEY);")
    assert judged(project, "state") == (
        "failed",
        "the database is damaged: row 1 of grounds points to a missing row of kinds",
    )


@pytest.mark.parametrize("use", ["latency", "no-duplicates"])
def test_with_nothing_to_look_at_a_validator_does_not_pass(tmp_path, use):
    assert judged(Project.toy(tmp_path, PAIR), use, [Stop("s"), SIGNAL])[0] == "skipped"


def test_the_view_cannot_act(tmp_path):
    with SimFleet(Project.toy(tmp_path, PAIR).contract) as fleet:
        fleet.run()
        view = fleet.view()
        with pytest.raises(Exception, match="queries can only read"):
            view.query("DELETE FROM verdicts")
        with pytest.raises(dataclasses.FrozenInstanceError):
            view.messages[0].payload = b""
        view.rows("entities").clear()
        assert view.query("SELECT count(*) AS n FROM verdicts") == [{"n": 1}]
        fleet.verify()


OWN = """
    class AtMost:
        def __init__(self, messages):
            self.messages = messages
        def check(self, view):
            assert len(view.messages) <= self.messages, f"{len(view.messages)} messages"
    class Broken:
        def check(self, view):
            view.stop("s")
"""


@pytest.fixture
def ridden(tmp_path):
    validators = ["state", {"use": "own:AtMost", "name": "roomy", "settings": {"messages": 2}}]
    tight = 'Given the validator "own:AtMost" rides along\n| messages |\n| 1 |\n'
    broken = 'Given the validator "own:Broken" rides along\n'
    scenarios = f"Scenario: tight\n{tight}{HEALTHY}Rule: more\nScenario: broken\n{broken}{HEALTHY}"
    return Project.toy(tmp_path, PAIR, validators=validators).write("own.py", OWN).feature(scenarios)


EXPECTED = ["error", "failed"] + ["passed"] * 6


def test_under_plain_behave_the_steps_pass_and_the_run_fails(ridden):
    done = ridden.behave("features/own.feature:2")
    assert (done.code, "1 scenario passed, 1 failed" in done.out) == (1, True), done.out
    assert "tight [validator own:AtMost (messages=1)]" in done.out
    assert ridden.behave("--junit").code == 1
    assert (
        sorted(case.get("status") for case in ET.parse(ridden.folder / "reports/TESTS-own.xml").iter("testcase"))
        == EXPECTED
    )


def test_each_validator_has_its_own_result_in_a_runs_files(ridden):
    assert ridden.simmatrix("run", "--out", "out").code == 1
    results = [json.loads(line) for line in ridden.read("out/results.jsonl").splitlines()]
    assert sorted(result["outcome"] for result in results) == EXPECTED
    assert [result["outcome"] for result in results if result["kind"] == "scenario"] == ["passed"] * 2
    assert len(list(ET.parse(ridden.folder / "out/junit.xml").iter("testcase"))) == 8
    assert "own:Broken" in ridden.read("out/report.html")


def test_validators_that_cannot_ride_are_mistakes_in_the_contract(tmp_path):
    validators = [
        "latancy",
        {"use": "outage", "settings": {"most": "1s"}},
        {"use": "outage", "settings": {"max": 1}},
        "no:Such",
    ]
    done = Project.toy(tmp_path, PAIR, validators=validators).simmatrix("check")
    words = ['did you mean "latency"', "it has: max", "with a unit", "cannot be loaded"]
    assert done.code == 2
    assert [word in line for word, line in zip(words, done.out.splitlines(), strict=True)] == [True] * 4
