import sys
from pathlib import Path

import pytest

from tests.support.documents import follow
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
