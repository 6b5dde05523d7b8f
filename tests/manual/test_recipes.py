import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.fleets import posts
from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project

PROGRAMS = Path(sys.executable).parent
RECIPES = {text.partition("\n")[0]: text for text in (ROOT / "docs/recipes.md").read_text().split("\n## ")}


@pytest.mark.parametrize("title", [title for title, text in RECIPES.items() if "```console" in text])
def test_a_recipe(tmp_path, nats_server, title):
    assert follow(RECIPES[title], Project(tmp_path), PROGRAMS)


@pytest.mark.parametrize(
    ("title", "old", "new"),
    [
        ("A FastStream app", ', queue="greeters"', ""),
        ("Standing in for a model", 'startswith("AB")', 'startswith("")'),
    ],
)
def test_a_recipe_goes_red_when_its_agent_is_wrong(tmp_path, title, old, new):
    with pytest.raises(AssertionError, match=r"(?s)^behave.*unexpected"):
        follow(RECIPES[title].replace(old, new), Project(tmp_path), PROGRAMS)


@pytest.mark.slow
def test_the_pull_request_recipe_upgrades_from_the_base_that_it_is_given(tmp_path):
    keys, workflow = (block["text"] for block in blocks(RECIPES["Upgrades on a pull request"]))
    step = YAML(typ="safe").load(workflow)["jobs"]["upgrades"]["steps"][-1]
    project = (
        posts.post(tmp_path).edit(posts.CONTRACT, "previous: {git: HEAD~1}\nsurvives: [upgrades]\n", keys).generate()
    )
    base = posts.git(posts.commit(project), "rev-parse", "HEAD").strip()
    posts.commit(posts.commit(project, posts.NEW_DURABLE))
    for revision, code in ((base, 1), ("HEAD~1", 0)):
        done = project.simmatrix(*step["run"].split()[1:], env=dict.fromkeys(step["env"], revision))
        assert done.code == code, done.out
