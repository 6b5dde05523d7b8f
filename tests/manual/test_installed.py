"""The product as a user gets it: in an environment of its own, far from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"}  # pip needs them all
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def _compile_what_is_imported(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "simmatrix_bdd", folder / "simmatrix_bdd")
    for name in ("pyproject.toml", "README.md", ".gitignore", *(file.name for file in ROOT.glob("LICENSE*"))):
        shutil.copy(ROOT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Sources", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin"


def install(programs, *what):
    run(sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", *what)


@pytest.fixture(scope="module")
def from_wheel(repository, programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    install(programs, *folder.glob("*.whl"))
    return programs


def test_the_start_from_the_wheel(from_wheel, nats_server, tmp_path):
    install(from_wheel, "fastapi", "uvicorn", "faststream[nats]")
    first, second = ((ROOT / f"docs/start/{name}.md").read_text() for name in ("first-defect", "matrix"))
    assert follow(first + second, Project(tmp_path), from_wheel) >= 15
    (outline,) = [block["text"] for block in blocks(second) if block["kind"] == "gherkin"]
    generated = " ".join((tmp_path / "features/agent_failure.feature").read_text().split())
    assert [part for part in outline.split("\n\n") if " ".join(part.split()) not in generated] == []


def test_postgres_without_its_extra_says_what_to_install(from_wheel, tmp_path):
    agents = {"source": {"consumes": "go", "produces": "out"}}
    project = Project.toy(tmp_path, agents, database={"server": "postgresql:///unused"}).generate()
    done = project.run(from_wheel / "behave", "--tags=@ci")
    assert done.code
    assert "simmatrix-bdd[postgres]" in done.out


def test_the_readmes_first_project_from_a_git_url(repository, from_wheel, tmp_path):
    install(from_wheel, "--force-reinstall", "--no-deps", f"git+{repository.as_uri()}")
    (script,) = [b["text"] for b in blocks((ROOT / "README.md").read_text()) if "simmatrix init" in b["text"]]
    only_python = {"PATH": str(from_wheel)}
    done = Project(tmp_path).run(shutil.which("sh"), "-ec", script, env=only_python)
    assert done.code == 0, done.out
    assert " passed" in done.out
