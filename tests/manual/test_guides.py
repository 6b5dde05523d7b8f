"""The how-to guides, followed as a reader would: on the shop as the start leaves it, or on the aviary."""

import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.fleets import posts
from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project
from tests.support.rig import need_backend

PROGRAMS = Path(sys.executable).parent


def guide(name):
    return (ROOT / f"docs/how-to/{name}.md").read_text()


def shown(name, kind):
    return [block["text"] for block in blocks(guide(name)) if block["kind"] == kind]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Shop")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "shop@example.org")
    follow((ROOT / "docs/start/first-defect.md").read_text(), Project(tmp_path))
    return Project(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["promises", "errors", "explore", "upgrades"])
def test_a_guide_goes_red_and_green_as_it_says_and_its_scenario_passes(shop, name):
    assert follow(guide(name), shop, PROGRAMS) >= 3
    for scenario in shown(name, "gherkin"):
        done = shop.feature(scenario).behave("features/own.feature")
        assert "\n1 scenario passed" in done.out, done.out


@pytest.mark.parametrize("backend", ["process"])
def test_the_guide_to_a_failure(shop, backend):
    need_backend(backend)
    shop.edit("simmatrix.yaml", "fleet: shop", "fleet: shop\nbus: {watch: 1s}")
    assert follow(guide("debug"), shop, PROGRAMS) == 7


def test_the_scenarios_for_the_aviary_pass(tmp_path):
    done = Project.aviary(tmp_path).feature(*shown("scenarios", "gherkin")).behave()
    assert "\n2 scenarios passed, 0 failed" in done.out, done.out


@pytest.mark.parametrize("name", sorted(file.stem for file in (ROOT / "docs/how-to").glob("*.md")))
def test_each_piece_of_a_contract_is_yaml(name):
    assert all(isinstance(YAML(typ="safe").load(text), dict) for text in shown(name, "yaml"))


@pytest.mark.slow
def test_a_pull_request_upgrades_from_the_base_that_it_is_given(tmp_path):
    workflow, keys, _ = shown("ci", "yaml")
    step = YAML(typ="safe").load(workflow)["jobs"]["fleet"]["steps"][-2]
    project = posts.post(tmp_path).edit(posts.CONTRACT, "previous: {git: HEAD~1}\nsurvives: [upgrades]\n", keys)
    base = posts.git(posts.commit(project.generate()), "rev-parse", "HEAD").strip()
    posts.commit(posts.commit(project, posts.NEW_DURABLE))
    for revision, code in ((base, 1), ("HEAD~1", 0)):
        done = project.simmatrix(*step["run"].split()[1:], env=dict.fromkeys(step["env"], revision))
        assert done.code == code, done.out
