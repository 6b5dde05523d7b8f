"""The pages on promises and on claims, followed as a reader would."""

import sys
from pathlib import Path

import pytest

from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project


@pytest.mark.parametrize("page", ["promises.md", "survives.md", "errors.md"])
def test_the_page_shows_the_failure_that_a_reader_gets(tmp_path, page):
    assert follow((ROOT / "docs" / page).read_text(), Project(tmp_path), Path(sys.executable).parent) >= 2


def test_the_desk_passes_its_journeys_and_exploring_finds_what_the_readme_shows(tmp_path):
    project, programs = Project(tmp_path), Path(sys.executable).parent
    journeys, exploring, readme = (
        (ROOT / name).read_text() for name in ("docs/journeys.md", "docs/explore.md", "README.md")
    )
    assert follow(journeys, project, programs) + follow(exploring, project, programs) == 7
    by_hand, finding = (next(b["text"] for b in blocks(page) if b["kind"] == "gherkin") for page in (journeys, readme))
    found = project.read("features/found/the-promise-a-booking-is-refunded-once-is-broken.feature")
    assert " ".join(finding.split()) in " ".join(found.split())
    assert "\n1 scenario passed" in project.feature(by_hand).behave("features/own.feature").out


def test_the_page_on_upgrades_and_its_scenario(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Hotel")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "hotel@example.org")
    page, project = (ROOT / "docs/upgrades.md").read_text(), Project(tmp_path)
    assert follow(page, project, Path(sys.executable).parent) == 4
    by_hand = next(block["text"] for block in blocks(page) if block["kind"] == "gherkin")
    assert "\n1 scenario passed" in project.feature(by_hand).behave("features/own.feature").out


def test_the_trouble_that_is_written_by_hand_holds(tmp_path):
    examples = [b["text"] for b in blocks((ROOT / "docs/survives.md").read_text()) if b["kind"] == "gherkin"]
    (scenario,) = [text for text in examples if text.startswith("Scenario:")]
    project = Project(tmp_path)
    assert project.simmatrix("init").code == 0
    done = project.feature(scenario).behave("features/own.feature")
    assert done.code == 0, done.out
    assert "\n1 scenario passed" in done.out
