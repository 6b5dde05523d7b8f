"""Living in a behave project that was there first."""

import json
from collections import Counter

import pytest

from tests.support.projects import Project

AGENTS = {"clerk": {"consumes": "go", "stores": True}}
SAME_WORDS = """
    from behave import given, then, when
    @given("the surviving agents are everything except {down}")
    def survive(context, down):
        context.up = {"clerk", "cook"} - {down}
    @when("one signal is sent")
    def send(context):
        context.stored = sorted(context.up)
    @then("the stored records are exactly {names}")
    def check(context, names):
        assert context.stored == names.split(", ")
"""
THEIRS = """
    Scenario: theirs
      Given the surviving agents are everything except clerk
      When one signal is sent
      Then the stored records are exactly cook
"""
NEEDS_OURS = """
    Scenario: ours
      Given clerk runs 1 instance
      When one signal is sent
      Then the stored records are exactly clerk
"""


@pytest.fixture
def project(tmp_path):
    return Project.toy(tmp_path, AGENTS)


def results(project):
    return [json.loads(line) for line in project.read("simmatrix-results/results.jsonl").splitlines()]


def test_a_project_in_another_language_runs_both_suites(project):
    project.generate().write("behave.ini", "[behave]\nlang = de\n")
    project.write("features/eigenes.feature", "Funktionalität: A\n Szenario: Eigenes\n  Wenn one signal is sent\n")
    done = project.behave()
    assert done.code == 0, done.out
    assert "Eigenes" in done.out
    assert "@1.1" in done.out
    assert project.simmatrix("run", "--full").code == 0


def test_a_pending_scenario_in_another_language_is_found_to_hold(project):
    project.generate().write("behave.ini", "[behave]\nlang = de\n")
    project.write("features/offen.feature", "Funktionalität: A\n @pending\n Szenario: Offen\n  Wenn one signal is sent")
    for done in (project.behave("--tags=@pending"), project.simmatrix("run", "--tags=@pending")):
        assert (done.code, 'no longer pending: "Offen"' in done.out) == (1, True), done.out


def test_a_scenario_gets_their_steps_or_ours_and_never_both(project):
    project.generate().feature(THEIRS + NEEDS_OURS).write("features/steps/theirs.py", SAME_WORDS)
    done = project.simmatrix("run")
    assert done.code == 0, done.out
    assert [result["name"] for result in results(project) if not result["case"]] == ["theirs"]
    assert project.behave().code == 0


def test_a_step_that_takes_any_text_cannot_turn_a_generated_row_green(tmp_path):
    project = Project.toy(tmp_path, {"clerk": AGENTS["clerk"] | {"x-does": {"stores": False}}}).generate()
    project.write("features/steps/a.py", "from behave import step\nstep('{anything}')(lambda context, anything: None)")
    for done in (project.behave("--tags=@healthy"), project.simmatrix("run", "--full", "--tags=@matrix")):
        assert done.code == 1, done.out


def test_a_subfolder_keeps_the_generated_files_from_the_projects_names(project):
    project.generate().edit("simmatrix.yaml", '"fleet": "toy"', '"fleet": "toy", "subfolder": "fleet"')
    project.feature(NEEDS_OURS, "agent_failure")
    assert project.simmatrix("generate").code == 0
    features = project.folder / "features"
    outside = [file for file in features.rglob("*.feature") if features / "fleet" not in file.parents]
    assert outside == [features / "agent_failure.feature"]
    assert project.simmatrix("run", "--full").code == 0
    ran = {result["feature"] for result in results(project)}
    assert {"features/agent_failure.feature", "features/fleet/agent_failure.feature", "matrix"} <= ran
    assert not [name for name in ran if "matrix/" in name]


def allure_results(project, out="simmatrix-results"):
    return [json.loads(file.read_bytes()) for file in (project.folder / out / "allure-results").glob("*-result.json")]


def test_allure_gets_a_result_for_each_scenario_and_loses_none_of_anothers(project):
    project.generate().feature(NEEDS_OURS.replace("exactly clerk", "exactly clerk x2") + "Scenario: lost\n When what\n")
    project.write("simmatrix-results/allure-results/x-result.json", '{"status": "theirs", "labels": []}')
    for _ in range(2):
        assert project.simmatrix("run", "--allure").code
    found = allure_results(project)
    outcomes = Counter(result["outcome"].replace("error", "broken") for result in results(project))
    assert Counter(result["status"] for result in found) == outcomes + Counter(["theirs"])
    assert (outcomes["failed"], outcomes["broken"]) == (1, 1)
    assert len({result.get("historyId") for result in found}) == len(found)
    assert "rerun: " in next(result for result in found if result["status"] == "failed")["statusDetails"]["trace"]
    steps = {result["status"]: result.get("steps") for result in found}
    assert [step["status"] for step in steps["failed"]][-2:] == ["passed", "failed"]
    assert steps["broken"] == [{"name": "When what", "status": "broken"}]
    healthy = next(result for result in found if result.get("name", "").startswith("With everything up"))
    assert any({"name": "stored", "value": "clerk"} in step.get("parameters", ()) for step in healthy["steps"])

    project.simmatrix("run", "--tags=@healthy")
    assert [result["status"] for result in allure_results(project)] == ["theirs"]


def test_allure_is_not_green_when_a_shard_is_missing(project):
    assert project.generate().simmatrix("run", "--shard=1/2", "--out=one").code == 0
    assert project.simmatrix("merge", "one", "--allure").code == 2
    (broken,) = (result for result in allure_results(project) if result["status"] == "broken")
    assert "Missing shards: 2/2" in broken["statusDetails"]["message"]
