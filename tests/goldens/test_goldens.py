"""Golden traces: what they leave out, what they notice, and when they are written."""

import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.goldens import match_golden
from simmatrix_bdd.goldens.order import in_stable_order
from simmatrix_bdd.goldens.scrub import Scrubber
from tests.fleets.askers import asker_project, verdicts
from tests.support.projects import Project
from tests.support.rig import need_backend

SCENARIO = """
  Scenario: golden
    Given asker runs 2 instances
    When one signal is sent
    And one signal is sent
    Then the trace matches the golden "mail"
"""


def match(project, name="mail", record=False, seed=0):
    with SimFleet(project.contract, seed=seed) as fleet:
        fleet.run()
        return match_golden(fleet, name, record=record)


def test_a_missing_golden_fails_until_it_is_recorded(tmp_path):
    project = asker_project(tmp_path).feature(SCENARIO)
    done = project.behave()
    assert (done.code, 'There is no golden "mail"' in done.out) == (1, True), done.out
    assert "wanted record or compare" in project.behave("-Dgoldens=yes").out
    assert not (tmp_path / "goldens").exists()
    done = project.behave(env={"SIMMATRIX_GOLDENS": "record"})
    assert (done.code, "was recorded, and so not compared" in done.out) == (0, True), done.out
    assert project.behave("-Dseed=5").code == 0


@pytest.mark.parametrize(
    ("routes", "backend"),
    [(None, "process"), (None, "docker"), ({"small": {"text": "bill", "repeat": True}}, "docker")],
    ids=["in-process to process", "in-process to docker", "with a model, process to docker"],
)
def test_one_golden_holds_on_another_backend(tmp_path, routes, backend):
    need_backend(backend)
    project = asker_project(tmp_path, routes).feature(SCENARIO)
    assert project.behave("-Dgoldens=record").code == 0
    kinds = [next(iter(event)) for event in json.loads(project.read("goldens/mail.json"))["trace"]]
    assert kinds == ["signal", "message", "message", *["model", "model"] * bool(routes)] * 2
    done = project.behave(f"-Dbackend={backend}")
    assert verdicts(done) == {"passed": 1}, done.out


def test_a_changed_prompt_shows_in_the_diff(tmp_path):
    project = asker_project(tmp_path, {"small": {"text": "bill"}})
    match(project, record=True)
    project.edit("goldens/mail.json", "You sort mail.", "You burn mail.")
    with pytest.raises(FleetFailure, match=r'\n- +"content": "You burn mail.",\n\+ +"content": "You sort mail.",'):
        match(project)


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"env": {"TOOK": "9"}}, '"took": "9"'),
        ({"env": {"LOSE_CAUSE": "1"}}, '"id": "<id-3>"|"cause": "<id-3>"'),
        ({"instances": 2}, "news"),
    ],
    ids=["a value", "a broken reference", "one message more"],
)
def test_a_change_fails_and_is_recorded_unless_the_golden_is_frozen(tmp_path, change, line):
    project = asker_project(tmp_path)
    assert match(project, record=True)
    frozen = project.edit("goldens/mail.json", '"frozen": false', '"frozen": true').read("goldens/mail.json")
    assert not match(project, record=True)
    asker_project(tmp_path, **change)
    with pytest.raises(FleetFailure, match=rf"(?s)\n\+[^\n]*({line}).*It is frozen"):
        match(project, record=True)
    assert project.read("goldens/mail.json") == frozen
    project.edit("goldens/mail.json", '"frozen": true', '"frozen": false')
    with pytest.raises(FleetFailure, match="goldens=record"):
        match(project)
    assert (match(project, record=True), match(project)) == (True, False)


def test_ignored_keys_outlast_recording(tmp_path):
    match(project := asker_project(tmp_path), record=True)
    match(project.edit("goldens/mail.json", '"ignore": []', '"ignore": ["took"]'), record=True)
    assert not match(asker_project(tmp_path, env={"TOOK": "9"}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("notes", "cannot be read as a golden"),
        ('{"mine": 1}', "is not a golden"),
        ('{"simmatrix_golden": 2}', "has format 2"),
        ('{"simmatrix_golden": 1, "frozen": "yes"}', 'the key "frozen"'),
        ('{"simmatrix_golden": 1, "frosen": true}', 'the key "frosen"'),
    ],
)
def test_what_is_not_a_golden_is_never_overwritten(tmp_path, text, cause):
    project = asker_project(tmp_path).write("goldens/mail.json", text)
    with pytest.raises(CannotTell, match=cause):
        match(project, record=True)
    assert project.read("goldens/mail.json") == text


@pytest.mark.parametrize("name", ["../out", "a/b", "..", ".hidden", "x" * 300])
def test_a_name_stays_inside_the_folder(tmp_path, name):
    with pytest.raises(CannotTell, match="cannot name a file in goldens/"):
        match(asker_project(tmp_path), name, record=True)


def test_requests_between_agents_are_kept_and_queue_members_are_alike(tmp_path):
    agents = {
        "front": {"consumes": "go", "produces": "a", "needs": "store", "queue": True, "instances": 4},
        "store": {"serves": "ask"},
        "back": {"consumes": "a", "produces": "b", "instances": 3},
    }
    match(project := Project.toy(tmp_path, agents), record=True)
    text = project.read("goldens/mail.json")
    assert ('"request": "ask"' in text, '"response": "ask"' in text, "INBOX" in text) == (True, True, False)
    assert [match(project, seed=seed) for seed in range(1, 9)] == [False] * 8


def test_only_what_varies_is_scrubbed(tmp_path):
    steady = {"id": 7, "price": 12.5, "day": "2020-01-02", "path": "/srv/tmp/x /database", "ok": True, "sha": "ab" * 32}
    steady |= {"report": 3, "url": "https://shop.example/a", "big": 10**400}
    varying = {"port": 40123, "url": "http://127.0.0.1:40123/v1", "text": "at 2020-01-02T03:04:05.6Z in /tmp/a1/b.txt."}
    with SimFleet(asker_project(tmp_path).contract) as fleet:
        scrub = Scrubber(fleet, ())
    assert scrub(steady) == steady
    assert scrub(varying) == {"port": "<port>", "url": "http://<address>/v1", "text": "at <time> in <temporary>."}


@settings(deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from("ab")), max_size=14), st.randoms())
def test_any_order_and_any_ids_give_the_same_trace(family, random):
    def run():
        ids = [f"\ue000{uuid.uuid4().hex}\ue001" for _ in range(len(family) + 1)]
        events = [((0,), [kind, ids[i], ids[parent % i]]) for i, (parent, kind) in enumerate(family, 1)]
        return in_stable_order(random.sample(events, len(events)))

    trace = run()
    assert (len(trace), trace) == (len(family), run())
