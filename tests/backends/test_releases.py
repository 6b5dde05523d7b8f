"""Where the previous version comes from, and which agents differ from it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from simmatrix_bdd import CannotTell, ContractError
from simmatrix_bdd.backends import make_backend
from simmatrix_bdd.backends.docker.compose.previous import PreviousServices
from simmatrix_bdd.backends.docker.compose.project import Project as ComposeProject
from simmatrix_bdd.backends.releases.previous import previous_version
from tests.fleets.posts import CONTRACT, READS_BOTH, commit, git, post, upgrades
from tests.support.projects import Project
from tests.support.rig import need_backend


@contextmanager
def releases_of(project):
    with closing(make_backend("in-process", project.contract)) as backend:
        yield backend.releases


def changed_in(project):
    with releases_of(project) as releases:
        return set(releases.changed)


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def uses(text):
    return "sorter.py", "import json\n", f"import json\n{text}\n"


@pytest.mark.parametrize(
    ("before", "file", "wanted"),
    [
        ((), "mailer.py", {"mailer"}),
        ((), "common.py", {"desk", "mailer", "sorter"}),
        ((), "tools/rates.py", set()),
        ((), "tools/rates.json", set()),
        ([uses("from tools import rates")], "tools/rates.py", {"sorter"}),
        ([uses("import tools.rates")], "tools/deep.py", {"sorter"}),
        ([uses("APP = 'tools.rates:app'")], "tools/rates.py", {"sorter"}),
        ([uses("import importlib")], "tools/rates.py", {"sorter"}),
        ([uses("NAME = 'rates' + '.json'")], "tools/rates.json", {"sorter"}),
        ([(CONTRACT, '"sorter:main"', '"sorter:main", env: {FOLDER: tools}')], "tools/rates.json", {"sorter"}),
        ([(CONTRACT, 'python: "sorter:main"', 'command: ["{{ python }}", sorter.py]')], "mailer.py", {"mailer"}),
        ([(CONTRACT, 'python: "sorter:main"', 'command: ["{{ python }}", sorter.py]')], "sorter.py", {"sorter"}),
    ],
)
def test_an_agent_has_changed_if_a_file_has_that_it_may_use(tmp_path, before, file, wanted):
    project = post(tmp_path).write("tools/rates.py", "from . import deep\n").write("tools/deep.py", "A = 1\n")
    commit(commit(project.write("tools/rates.json", "{}"), *before))
    assert changed_in(project) == set()
    assert changed_in(project.write(file, project.read(file) + "\n\n")) == wanted


def test_the_earlier_contract_says_how_an_agent_was_started(tmp_path):
    project = commit(post(tmp_path))
    project.edit(CONTRACT, '"mailer:main"', '"mailer:main", env: {LOUD: 1}')
    project.edit(CONTRACT, '"desk:main"', '"desk:main", env: {FILES: "{{ case_dir }}"}')
    with releases_of(commit(project, (CONTRACT, "  sorter:", "  packer:"))) as releases:
        assert (releases.changed, releases.previous.absent) == (("mailer",), set())


def test_a_contract_in_a_subfolder_that_the_revision_lacks_with_code_in_a_submodule(tmp_path):
    library = commit(Project(tmp_path / "library").write("helper.py", "RATE = 1\n"))
    top = Project(tmp_path / "a project")
    project = post(top.folder / "fleet").edit(*uses("import helper"))
    contract = project.read(CONTRACT) + "pythonpath: [., ../library]\n"
    (project.folder / CONTRACT).unlink()
    git(commit(top), "submodule", "add", "--quiet", str(library.folder), "library")
    commit(commit(top), ("fleet/desk.py", 'b"{}"', 'b"{ }"'))
    assert changed_in(project.write(CONTRACT, contract)) == {"desk"}
    assert changed_in(project.write("../library/helper.py", "RATE = 2\n")) == {"desk", "sorter"}


def test_a_service_has_changed_with_its_keys_its_build_context_or_what_it_mounts(tmp_path):
    need_backend("docker")
    services = """
        services:
          bus: {image: nats}
          desk: {build: desk}
          mailer: {image: "mail:1", volumes: ["./texts:/texts"]}
          sorter: {image: "sort:1"}
        """
    project = post(tmp_path / "post").write("compose.yml", services).write("desk/Dockerfile", "A").write("texts/a", "A")
    project.edit(CONTRACT, "agents:", "docker: {compose: compose.yml, broker: bus}\nagents:")
    for name in ("desk", "mailer", "sorter"):
        project.edit(CONTRACT, f'"{name}:main"', f'"{name}:main", service: {name}')
    commit(project)

    def changed_by(*edits):
        contract = commit(project, *edits).contract
        previous = PreviousServices(contract, ComposeProject(contract), previous_version(contract, tmp_path / "old"))
        return [name for name in contract.agents if not previous.is_the_same(name)]

    edits = ("desk/Dockerfile", "A", "B"), ("texts/a", "A", "B"), ("compose.yml", "sort:1", "sort"), READS_BOTH
    assert [changed_by(edit) for edit in edits[:3]] == [["desk"], ["mailer"], ["sorter"]]
    with pytest.raises(CannotTell, match='both versions of sorter would run the image "sort"'):
        changed_by(edits[3])


def test_code_that_the_interpreter_finds_by_itself_is_taken_from_the_revision_too(tmp_path):
    project = post(tmp_path).write("src/rates.py", "SACKS = 'sacks'\n").edit(*uses("from rates import SACKS"))
    project.edit("sorter.py", 'queue="sorters"', "queue=SACKS")
    commit(commit(project), ("src/rates.py", "sacks", "bags"))
    done = upgrades(project, env={"PYTHONPATH": str(tmp_path / "src")})
    assert "sorter does not survive an old and a new instance" in done.out, done.out


def test_the_copy_for_a_folder_keeps_a_package_that_is_named_like_a_cache(tmp_path):
    project = post(tmp_path).write("price_cache/__init__.py", "A = 1").edit(*uses("import price_cache"))
    project.write("old/mailer.py", "A = 1").edit(CONTRACT, "git: HEAD~1", "pythonpath: old")
    assert changed_in(project) == {"mailer"}


def test_code_from_outside_the_project_is_refused(tmp_path):
    project = commit(commit(post(tmp_path), (CONTRACT, "sorter:main", "http.server:test")))
    with pytest.raises(CannotTell, match='"http", which sorter runs, is in no folder of pythonpath'):
        changed_in(project)


@pytest.mark.slow
def test_git_changes_nothing_in_the_repository_and_a_killed_run_leaves_nothing(tmp_path):
    project, temporary = commit(commit(post(tmp_path / "post")), READS_BOTH).generate(), tmp_path / "tmp"
    project.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch hooked\n")
    (project.folder / ".git/hooks/post-index-change").chmod(0o755)
    git(project, "config", "core.splitIndex", "true")
    project.edit("desk.py", "Takes", "It takes")
    temporary.mkdir()
    before, env = files_of(project.folder), {"TMPDIR": str(temporary)}
    command = [sys.executable, "-m", "behave", "--tags=@survives-upgrades"]
    with subprocess.Popen(command, cwd=project.folder, env=os.environ | env, stdout=subprocess.DEVNULL) as run:
        while not list(temporary.glob("*/previous/desk.py")) and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert (run.returncode, files_of(project.folder)) == (-signal.SIGKILL, before)
    assert project.behave("--name", "sorter survives", env=env).code == 0
    assert (files_of(project.folder), list(temporary.iterdir())) == (before, [])


def has_no_verdict(project, cause):
    done = upgrades(project)
    return cause in done.out and " 0 failed, " in done.out and "does not survive" not in done.out and done.code


@pytest.mark.parametrize("revision", ["nowhere", "--output=x", "HEAD~5"])
def test_an_unknown_revision_blames_no_agent(tmp_path, revision):
    project = commit(post(tmp_path), (CONTRACT, "HEAD~1", f'"{revision}"'))
    assert has_no_verdict(project, f'has no revision "{revision}"')


def test_an_agent_that_is_gone_has_to_have_been_a_bystander(tmp_path):
    project = commit(post(tmp_path))
    sorter = '  sorter: {python: "sorter:main"}\n'
    assert has_no_verdict(
        commit(project, (CONTRACT, sorter, "")), "the previous version has sorter, and the contract no longer"
    )
    idle = sorter.replace("}", ", bystander: true}")
    commit(commit(project, (CONTRACT, "agents:\n", f"agents:\n{idle}")), (CONTRACT, idle, ""))
    assert changed_in(project) == set()


def test_a_shallow_clone_says_what_to_fetch(tmp_path):
    origin = commit(commit(post(tmp_path / "origin")), READS_BOTH)
    git(origin, "clone", "--quiet", "--depth=1", origin.folder.as_uri(), "../clone")
    assert has_no_verdict(Project(tmp_path / "clone"), "It is a shallow clone")


def test_a_folder_that_is_no_repository(tmp_path):
    assert has_no_verdict(post(tmp_path), "not a git repository")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (uses("import left_pad"), "No module named 'left_pad'"),
        (("desk.py", "        asked = json", "        import left_pad\n        asked = json"), "fails on every signal"),
    ],
)
def test_a_previous_version_that_does_not_work_blames_no_agent(tmp_path, edit, cause):
    project = commit(commit(post(tmp_path), edit), (edit[0], edit[2], edit[1]))
    assert has_no_verdict(project, cause)


@pytest.mark.parametrize(
    ("previous", "message"),
    [
        ("", "survives: there is no version to upgrade from"),
        ("previous: {git: main, pythonpath: .}", "wanted one of them"),
        ("previous: {pythonpath: [., .]}", "wanted one folder for each"),
        ("previous: {pythonpath: old}", 'there is no folder "old"'),
        ("previous: {git: main, order: [mailr]}", "mailer"),
        ("previous: {git: main, order: [desk, desk]}", "wanted each agent once"),
        ('previous: {git: "{{ port }}"}', 'unknown placeholder "port"'),
    ],
)
def test_a_mistake_in_previous_is_refused(tmp_path, previous, message):
    with pytest.raises(ContractError, match=message):
        changed_in(post(tmp_path).edit(CONTRACT, "previous: {git: HEAD~1}", previous))


def test_a_revision_of_digits_stays_text(tmp_path):
    assert post(tmp_path).edit(CONTRACT, "HEAD~1", "0012e34").contract.previous.git == "0012e34"
