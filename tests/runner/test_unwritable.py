"""An --out that cannot be written. All of it fails for root too."""

import shutil
import sys

import pytest

from tests.fleets.planted import results, small
from tests.support.projects import Project

# The command, on a disk that is full from the Nth time that a certain file is opened for writing. A limit on the size
# of files makes the system itself refuse the write, after the first few bytes.
FILLING_UP = """
import os, resource, sys
from simmatrix_bdd.cli import main

name, left = sys.argv.pop(1), int(sys.argv.pop(1))

def watch(event, details):
    global left
    if event == "open" and name in str(details[0]) and details[2] & os.O_WRONLY:
        left -= 1
        if left == 0:
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

sys.addaudithook(watch)
main()
"""
# The command, as a user whom permissions bind from the moment that it opens a file in `out`.
UNPRIVILEGED = """
import os, sys
from simmatrix_bdd.cli import main

def watch(event, details):
    if event == "open" and str(details[0]).startswith("out/") and os.getuid() == 0:
        os.setuid(65534)

sys.addaudithook(watch)
main()
"""
RUN, MERGE = ("run", "--tags=@healthy"), ("merge", "shard")
either = pytest.mark.parametrize("command", [RUN, MERGE], ids=["run", "merge"])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = small(tmp_path_factory.mktemp("original"))
    assert project.simmatrix(*RUN, "--out", "shard").code == 0
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "project"))


def assert_refused(done, said):
    assert done.code == 2, done.out
    assert said in done.out
    assert "Traceback" not in done.out


@either
def test_a_path_under_a_file(project, command):
    done = project.simmatrix(*command, "--out", "toy.sql/out")
    assert_refused(done, "cannot write results to toy.sql/out: Not a directory")


def test_a_link_to_itself(project):
    (project.folder / "out").symlink_to("out")
    assert_refused(project.simmatrix(*MERGE, "--out", "out"), "cannot write results to out: ")


@either
def test_a_read_only_folder(project, command):
    project.folder.chmod(0o755)
    (project.folder / "out").mkdir(0o555)
    done = project.run(sys.executable, "-c", UNPRIVILEGED, *command, "--out", "out")
    assert_refused(done, "cannot write results to out/run.json: Permission denied")


@pytest.mark.parametrize(
    ("command", "name", "time"),
    [
        (RUN, "run.json", 1),
        (RUN, "results.jsonl", 2),
        (RUN, "run.json", 2),
        (RUN, "junit.xml", 1),
        (RUN, "report.html", 1),
        (MERGE, "results.jsonl", 2),
        (MERGE, "report.html", 1),
    ],
)
def test_a_disk_that_fills_up_and_is_then_cleared(project, command, name, time):
    done = project.run(sys.executable, "-c", FILLING_UP, name, str(time), *command, "--out", "out")
    assert_refused(done, f"cannot write results to out/{name}: File too large")
    left = {file.name for file in (project.folder / "out").iterdir()}
    assert left <= {"run.json", "results.jsonl", "repeats.jsonl", "junit.xml"}
    assert ("junit.xml" in left) is (name == "report.html")

    again = project.simmatrix(*command, "--out", "out", *["--resume"] * (command == RUN))
    assert again.code == 0, again.out
    assert [line["case"] for line in results(project, "out")] == [line["case"] for line in results(project, "shard")]


@pytest.fixture
def skeleton(tmp_path):
    agent = {"python": "toy:main", "env": {"SPEC": '{"consumes": "go", "produces": "out"}'}}
    return Project.toy(tmp_path, {"a": agent}, database={"schema": "toy.sql"})


@pytest.mark.parametrize(("out", "cause"), [("toy.sql/new", "Not a directory"), ("n" * 300, "File name too long")])
def test_discover_into_a_path_that_cannot_be(skeleton, out, cause):
    assert_refused(skeleton.simmatrix("discover", "--out", out), f"cannot write {out}: {cause}")


def test_discover_leaves_no_half_of_a_contract(skeleton):
    done = skeleton.run(sys.executable, "-c", FILLING_UP, "new.yaml", "1", "discover", "--out", "new.yaml")
    assert_refused(done, "cannot write new.yaml: File too large")
    assert skeleton.simmatrix("discover", "--out", "new.yaml").code == 0
