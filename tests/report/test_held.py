"""A run has held only if something was tried, and every report blames the same agent."""

import json
from xml.etree import ElementTree

import pytest

from tests.fleets.tollroads import tollroad
from tests.support.projects import Project

pytestmark = pytest.mark.slow
NONE_TRIED = "No claim of this run could be tried, so none has held: idler survives duplicates."
AGENTS = {
    "desk": {"consumes": "go", "produces": "seen", "stores": True, "can_fail": False},
    "idler": {"consumes": "seen", "stand_in": {}, "survives": ["duplicates"], "can_fail": False},
}


@pytest.mark.parametrize("tags", ["@survives", "@ci"])
def test_a_run_whose_claims_were_all_skipped_has_no_verdict(tmp_path, tags):
    project = Project.toy(tmp_path, AGENTS).generate()
    done = project.simmatrix("run", "--tags", tags)
    assert (done.code, NONE_TRIED in done.out, "All held" in done.out) == (2, True, False), done.out
    assert "<h1>Could not tell</h1>" in project.read("simmatrix-results/report.html")
    assert NONE_TRIED in project.read("simmatrix-results/junit.xml")
    done = project.behave("--tags", tags)
    assert (done.code, NONE_TRIED in done.out) == (1, True), done.out


def test_the_merge_tells_that_no_shard_tried_a_claim(tmp_path):
    project = Project.toy(tmp_path, AGENTS).generate()
    for shard in "12":
        project.simmatrix("run", "--tags=not @matrix", f"--shard={shard}/2", f"--out={shard}")
    done = project.simmatrix("merge", "1", "2")
    assert (done.code, NONE_TRIED in done.out) == (2, True), done.out


def test_one_claim_that_held_is_a_verdict(tmp_path):
    agents = AGENTS | {"desk": AGENTS["desk"] | {"survives": ["outages"]}}
    project = Project.toy(tmp_path, agents, bus={"outage": "1s"}).generate()
    done = project.simmatrix("run", "--tags=@survives")
    assert (done.code, "All held. Scenarios: 1 passed, 1 skipped" in done.out) == (0, True), done.out


def test_a_run_of_open_questions_does_not_say_that_all_held(tmp_path):
    pending = {"down": "idler", "reason": "Open.", "then": ["the stored records are exactly none"]}
    project = Project.toy(tmp_path, AGENTS | {"idler": {"consumes": "seen"}}, pending=pending).generate()
    done = project.simmatrix("run", "--tags=@pending")
    assert (done.code, "Nothing held: all that ran is still pending" in done.out) == (0, True), done.out


def test_junit_and_allure_name_the_agent_to_mend(tmp_path):
    project = tollroad(tmp_path, "duplicates").generate()
    assert project.simmatrix("run", "--tags=@survives-duplicates", "--allure").code == 1
    out = tmp_path / "simmatrix-results"
    junit = {case.get("name"): case[0].get("message") for case in ElementTree.parse(out / "junit.xml").iter("testcase")}
    files = [json.loads(file.read_text()) for file in out.glob("allure-results/*-result.json")]
    allure = {each["name"]: each["statusDetails"]["message"] for each in files}
    for messages in (junit, allure):
        assert sorted(name.split()[0] for name in messages) == ["biller", "gate"]
        assert all(message.startswith("biller does not survive") for message in messages.values())
