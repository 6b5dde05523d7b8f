"""The README's defect, its length and its first commands. Its first project runs in test_installed."""

import re
import sys
from pathlib import Path

from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project

README = (ROOT / "README.md").read_text()


def test_it_shows_the_failure_that_a_reader_gets(tmp_path):
    assert follow(README, Project(tmp_path), Path(sys.executable).parent) == 2
    assert "accept it with" not in (tmp_path / "simmatrix-results/report.html").read_text()


def test_it_is_short_and_its_first_two_commands_run_the_main_job_and_the_tests():
    assert len(README.splitlines()) <= 100
    assert re.findall(r"(?m)^make ([\w-]+)", blocks(README)[0]["text"]) == ["sim-matrix-ci", "test"]
    assert set(re.findall(r"make ([\w-]+)", README)) <= set(
        re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    )
