"""Each claim holds for a correct fleet, and fails for the defect that it is about, in words that lead to it."""

import html
import re

import pytest

from tests.fleets.tollroads import mend, results, scenario, tollroad
from tests.support.projects import Project

POINTS = {
    "duplicates": 'a second copy of its input on "car.entered", at once',
    "reordering": 'its input on "car.left" overtaking its input on "car.entered"',
    "concurrency": 'two signals at once, on "car.left"',
    "restarts": "a restart between two signals",
    "crashes": 'a crash between its commit 1 and its commit 2, for its input on "car.left"',
    "outages": "a broker that is away for 10m",
}


def table_row(project, agent):
    """The words in the agent's row of the report's table of claims."""
    table = project.read("simmatrix-results/report.html").partition('id="survives"')[2].partition("</table>")[0]
    row = next(row for row in table.split("<tr")[2:] if f">{agent}<" in row)
    cells = re.findall(r"(?s)<td.*?</td>", row)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", cell)).split()) for cell in cells]


def test_a_correct_fleet_holds_every_claim(tmp_path):
    project = tollroad(tmp_path).generate()
    done = project.simmatrix("run", "--tags", "@survives")
    assert done.code == 0, done.out
    assert [line["outcome"] for line in results(project).values()] == ["passed"] * 7
    assert all(
        re.fullmatch(r"held at \d+ points?(, and in \d+ other orders? of events; .+)?", cell)
        for cell in table_row(project, "biller")[:-2]
    )
    assert table_row(project, "gate")[1:] == ["not claimed"] * 7


@pytest.mark.parametrize("claim", POINTS)
def test_a_defect_breaks_its_claim_and_the_pasted_steps_repeat_it(tmp_path, claim):
    project = tollroad(tmp_path, claim).generate()
    done = project.behave("--tags", f"@survives-{claim}", "--name", "biller")
    assert f"biller does not survive {POINTS[claim]}" in done.out
    assert "0 scenarios passed, 1 failed" in done.out

    pasted = re.search(r"(?s)Paste to repeat it:\n(.*?Then [^\n]*)", done.out)[1]
    project.feature(scenario(*pasted.splitlines()))
    assert "0 scenarios passed, 1 failed" in project.behave("features/own.feature").out
    assert "1 scenario passed, 0 failed" in mend(project, claim).behave("features/own.feature").out


def test_a_failure_shows_the_rows_and_blames_the_agent_that_causes_it(tmp_path):
    project = tollroad(tmp_path, "duplicates").generate()
    done = project.simmatrix("run", "--tags", "@survives-duplicates")
    assert done.code == 1
    assert "The first effect that differed: what was written to takings" in done.out
    assert re.search(r"(?s)- coins=3\n.*\+ coins=6\n", done.out), done.out
    grouped = "biller does not survive duplicates. That also breaks this claim: gate survives duplicates"
    assert grouped in done.out
    assert grouped in project.simmatrix("explain").out
    assert table_row(project, "biller")[:2] == [f"broken by {POINTS['duplicates']}", "not run"]
    assert table_row(project, "gate")[0] == "no verdict until biller is mended"


def test_an_agent_that_dies_between_two_publishes_does_not_survive_crashes(tmp_path):
    project = tollroad(tmp_path).edit("simmatrix.yaml", "[duplicates]", "[crashes]").generate()
    done = project.behave("--name", "gate survives")
    assert "gate does not survive a crash between its publish 1 on car.entered and its publish 2" in done.out


def test_a_fleet_that_fails_undisturbed_gets_no_verdict_on_its_claims(tmp_path):
    project = tollroad(tmp_path).edit("tollroad.py", 'await bus.publish("car.left", message.data)', "pass").generate()
    done = project.simmatrix("run", "--tags", "@survives-duplicates")
    assert done.code == 1
    assert "could not be tried: the fleet fails undisturbed" in done.out
    assert table_row(project, "gate")[0] == "no verdict"


def test_a_claim_on_a_stand_in_is_skipped_and_not_passed(tmp_path):
    project = tollroad(tmp_path).edit("simmatrix.yaml", "python: tollroad:gate\n    service: gate", "stand_in: {}")
    project.generate().simmatrix("run", "--tags", "@survives-duplicates")
    assert results(project)["gate survives duplicates"]["outcome"] == "skipped"
    assert table_row(project, "gate")[0] == "not tried"


def test_a_run_without_promises_or_claims_says_that_values_went_unchecked(tmp_path):
    project = tollroad(tmp_path).generate()
    assert "values went unchecked" not in project.simmatrix("run", "--tags", "@healthy and @ci").out
    project.write("simmatrix.yaml", re.sub(r" +survives: .*\n", "", project.read("simmatrix.yaml")))
    assert "values went unchecked" in project.generate().simmatrix("run", "--tags", "@healthy and @ci").out


def test_instances_that_fail_without_any_trouble_are_not_said_to_fail_at_one(tmp_path):
    keys = {"consumes": "go", "stores": True, "queue": True, "instances": [1, 2], "x-does": {"queue": False}}
    done = Project.toy(tmp_path, {"clerk": keys}, survives=["concurrency"]).generate().behave("--tags=@survives")
    assert done.code == 1
    assert "Whether clerk survives concurrency cannot be tried" in done.out, done.out
    assert "without a queue group" in done.out
