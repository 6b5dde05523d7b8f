"""The commands on a Python that calls itself Windows and lacks what Windows lacks."""

import shutil
import sys

import pytest

from tests.support.projects import ROOT, Project

PRETEND = """
import asyncio, os, runpy, signal, subprocess, sys, sysconfig, zoneinfo
import behave.__main__, psutil, typer

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
for name in ("fork", "getuid", "killpg", "register_at_fork", "setsid"):
    delattr(os, name)
for name in ("SIGALRM", "SIGCONT", "SIGHUP", "SIGKILL", "SIGSTOP", "setitimer"):
    delattr(signal, name)
del sys.modules["behave.__main__"]
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def on_windows(project, *arguments):
    return project.run(sys.executable, "-c", PRETEND, *arguments)


@pytest.mark.parametrize("example", ["orders", "helpdesk"])
def test_a_contract_is_checked_planned_and_generated(tmp_path, example):
    project = Project(shutil.copytree(ROOT / "examples" / example, tmp_path / example))
    shutil.rmtree(project.folder / "features/matrix")
    for command in ("--help", "check", "plan", "generate"):
        done = on_windows(project, "simmatrix_bdd", command)
        assert done.code == 0, done.out
    assert project.simmatrix("generate", "--check").code == 0


@pytest.mark.parametrize("command", ["run", "discover", "doctor", "clean", "explain", "merge shard"])
def test_running_says_that_it_needs_wsl(tmp_path, command):
    done = on_windows(Project(tmp_path), "simmatrix_bdd", *command.split())
    assert done.code == 2
    assert "needs WSL" in done.out
    assert "Traceback" not in done.out


def test_behave_says_so_too(tmp_path):
    project = Project(tmp_path)
    assert on_windows(project, "simmatrix_bdd", "init").code == 0
    done = on_windows(project, "behave")
    assert done.code == 1
    assert "running the features needs WSL" in done.out
