"""The rules of tests/conftest.py, tried on a small suite of its own."""

import shutil
import sys

import pytest

from tests.support.projects import ROOT, Project

PARTS = """
    import subprocess
    import pytest
    from tests.support.needs import need

    @pytest.mark.parametrize("backend", ["in-process", "docker"])
    def test_on(backend):
        need(True, f"the {backend} backend")

    def test_asks():
        need(True, "chromium")

    def test_does_not_ask():
        subprocess.run(["nats-server", "--version"], check=True)

    def test_listed():
        pass
"""
HANGS = """
    import contextlib
    import pytest
    from simmatrix_bdd import SimFleet

    @pytest.mark.timeout(1, func_only=True)
    def test_hangs():
        with contextlib.suppress(BaseException), SimFleet("simmatrix.yaml") as fleet:
            fleet.signal()

    def test_next():
        pass
"""
STARVES = """
    import pytest

    TEXTS = ["the machine was starved, it says", "a row is missing"]


    @pytest.mark.parametrize("text", TEXTS)
    def test_says(text):
        assert not text


    @pytest.mark.calm
    def test_waits():
        pass
"""


@pytest.fixture
def suite(tmp_path):
    project = Project(tmp_path).write("tests/slow.txt", "tests/test_it.py::test_listed\n")
    for name in (
        "pyproject.toml",
        "tests/__init__.py",
        "tests/conftest.py",
    ):
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "tests/support", tmp_path / "tests/support")
    return project


def test_quick_runs_nothing_that_needs_a_part(suite):
    done = suite.write("tests/test_it.py", PARTS).run(sys.executable, "-m", "pytest", "--quick", env={"CI": "true"})
    assert "1 failed, 1 passed, 1 skipped, 2 deselected" in done.out
    assert "--quick does without nats-server" in done.out


@pytest.mark.slow
def test_only_a_test_that_was_starved_or_needs_calm_is_deferred_and_it_can_still_fail(suite):
    suite.write("tests/test_it.py", STARVES)
    done = suite.run(sys.executable, "-m", "pytest", "-n", "1", "--defer-starved", "later")
    assert "1 failed, 2 skipped" in done.out
    assert "a row is missing" not in suite.read("later")
    assert "1 failed, 1 passed in" in suite.run(sys.executable, "-m", "pytest", "@later").out


@pytest.mark.slow
def test_the_time_limit_fires_inside_an_agent_and_names_the_test(suite):
    agent = {"consumes": "go", "produces": "out", "python": "spin:main"}
    Project.toy(suite.folder, {"a": agent}, bus={"timeout": "60s"})
    suite.write("spin.py", "async def main():\n    while True:\n        pass\n")
    done = suite.write("tests/test_it.py", HANGS).run(sys.executable, "-m", "pytest", "-n", "1", "--dist", "loadfile")
    assert "Timeout: tests/test_it.py::test_hangs took more than 1s" in done.out
    assert "FAILED tests/test_it.py::test_hangs" in done.out
    assert "1 failed, 1 passed" in done.out
