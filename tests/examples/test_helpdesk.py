"""examples/helpdesk, from its committed files."""

import shutil

import pytest

from tests.fleets.askers import verdicts
from tests.support.projects import ROOT, Project
from tests.support.rig import need_backend


@pytest.fixture
def helpdesk(tmp_path):
    need_backend("process")
    return Project(shutil.copytree(ROOT / "examples/helpdesk", tmp_path / "helpdesk"))


def test_its_features_are_up_to_date(helpdesk):
    done = helpdesk.simmatrix("generate", "--check")
    assert done.code == 0, done.out


def test_its_features_pass(helpdesk):
    done = helpdesk.behave("--tags=@ci", env={"SIMMATRIX_GOLDENS": "compare"})
    assert done.code == 0, done.out
    assert done.out.count(" skipped: ") == 1
    assert "needs exactly 1 workers, and this machine has 2 (1 scenario)" in done.out


def test_a_machine_without_ollama_takes_the_other_path(helpdesk):
    helpdesk.write("ollama.py", "raise ImportError('ollama is not here')")
    done = helpdesk.behave("--name=Two workers", "--name=without the local model", "features/tickets.feature")
    assert (done.code, verdicts(done)["passed"]) == (0, 1), done.out
    assert "writer is missing (installed, but its probe exited with status 1: ImportError: ollama is not" in done.out
