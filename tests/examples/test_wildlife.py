"""A fleet of nine processes with fan-out, a first-come classifier, linked labels and bystanders."""

import shutil

import pytest

from tests.fleets.kiosks import assert_all_hold
from tests.support.projects import TOY, Project
from tests.support.rig import need_backend

PARTED = "With sounds down, the fleet keeps 2 entities; it loses sound"


@pytest.fixture
def monitor(tmp_path):
    need_backend("process")
    return Project(shutil.copytree(TOY / "wildlife", tmp_path / "wildlife"))


def test_the_frontier_holds_with_two_entities_where_the_link_is_down(monitor):
    assert PARTED in assert_all_hold(monitor.generate(), "--tags", "@ci")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("for group in groups:", "for group in groups[:1]:", "entities         2      1"),
        ('entity, piece["type"]', 'entity, "crow"', "None of the 2 new entities fits"),
    ],
    ids=["one of the two is lost", "both rest on the same evidence"],
)
def test_it_goes_red_when_an_entity_is_wrong(monitor, old, new, words):
    monitor.edit("monitor.py", old, new).edit("simmatrix.yaml", "matrix:", "bus: {timeout: 25s}\nmatrix:")
    done = monitor.generate().behave("--tags", "@ci", "--name", PARTED)
    assert words in done.out
    assert "0 scenarios passed, 1 failed" in done.out
