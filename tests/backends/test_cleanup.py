"""Nothing is left behind however a run ends, and nothing else is touched."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from simmatrix_bdd.backends.cleanup import run_id
from simmatrix_bdd.backends.docker.engine.client import connect, find_engine
from tests.support.needs import need
from tests.support.projects import Project
from tests.support.rig import DOCKER, REAL, need_backend

FEATURE = """
  Scenario: held open
    Given the agents run on a host each
    When one signal is sent
    And the test has had its look
    Then the stored records are exactly ear, namer
"""
STEPS = """
import sys
from behave import when

@when("the test has had its look")
def look(context):
    print("running", file=sys.__stdout__, flush=True)
    assert sys.__stdin__.readline() == "pass\\n"
"""


class Scene:
    """A project whose runs keep their things in a temporary directory of their own."""

    def __init__(self, project, backend, temporary):
        self.project, self.backend, self.temporary = project, backend, temporary
        self.env = {"TMPDIR": str(temporary)}
        self.ids = set()

    @contextmanager
    def run(self):
        command = [sys.executable, "-m", "behave", "-f", "null", "--no-capture", "-D", f"backend={self.backend}"]
        with subprocess.Popen(
            command,
            cwd=self.project.folder,
            env=os.environ | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
        ) as process:
            try:
                seen = []
                while (line := process.stdout.readline()) != "running\n":
                    seen.append(line)
                    assert line, "".join(seen)
                self.ids |= set(map(run_id, self.temporary.glob("simmatrix-run-*")))
                yield process
            finally:
                process.kill()

    def processes(self):
        found = set()
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"TMPDIR={self.temporary}\0".encode() in environ.read_bytes():
                    found.add(f"process {environ.parent.name}")
        return found

    def things(self):
        found = self.processes() | {f"folder {path.name}" for path in self.temporary.iterdir()}
        if self.backend == "docker":
            with closing(connect(find_engine())) as api:
                names = [f"container {each['Names'][0]}" for each in api.containers(all=True)]
                names += [f"network {each['Name']}" for each in api.networks()]
                names += [f"volume {each['Name']}" for each in api.volumes()["Volumes"] or []]
            found |= {name for name in names if any(run in name for run in self.ids)}
        return found

    def clean(self):
        done = self.project.simmatrix("clean", env=self.env)
        assert done.code == 0, done.out
        return done.out


@pytest.fixture(params=REAL)
def scene(request, tmp_path):
    need_backend(request.param)
    need(Path("/proc/self/environ").exists(), "/proc, to look for processes")
    agents = {
        "ear": {"consumes": "go", "produces": "heard", "stores": True, "service": "toy"},
        "namer": {"consumes": "heard", "stores": True, "service": "toy"},
    }
    project = Project.toy(tmp_path / "project", agents, docker=DOCKER)
    project.feature(FEATURE).write("features/steps/look.py", STEPS)
    (tmp_path / "tmp").mkdir()
    scene = Scene(project, request.param, tmp_path / "tmp")
    yield scene
    if scene.things():
        scene.clean()


@pytest.mark.parametrize("ending", ["fail", "SIGINT", "SIGTERM"])
def test_a_run_that_ends_badly_leaves_nothing(scene, ending):
    with scene.run() as run:
        kinds = {thing.split()[0] for thing in scene.things()}
        assert kinds == {"process", "folder"} | (
            {"container", "network", "volume"} if scene.backend == "docker" else set()
        )
        if ending == "fail":
            run.communicate("fail\n")
        else:
            run.send_signal(getattr(signal, ending))
            run.stdout.read()
        assert run.wait() != 0
    assert scene.things() == set()


def test_clean_removes_a_killed_run_and_spares_a_live_one_which_then_passes_and_leaves_nothing(scene):
    with scene.run() as alive:
        its_own = scene.things()
        with scene.run() as killed:
            killed.kill()
        assert len(scene.things() - its_own) > 2  # its folder and its agents, though a broker may end by itself
        assert "simmatrix clean" in scene.project.simmatrix("doctor", env=scene.env).out

        assert "removed " + ("container" if scene.backend == "docker" else "process group") in scene.clean()
        assert scene.things() == its_own
        assert scene.clean() == "Nothing to remove.\n"
        output = alive.communicate("pass\n")[0]
        assert alive.returncode == 0, output
    assert scene.things() == set()


def test_the_next_run_removes_a_killed_one(scene):
    with scene.run() as killed:
        killed.kill()
    remains = scene.things()
    with scene.run() as run:
        assert remains and not remains & scene.things()
        run.communicate("pass\n")


def test_a_stranger_that_has_a_dead_runs_process_number_is_not_killed(tmp_path):
    logs = tmp_path / "simmatrix-run-dead/case-1/logs"
    logs.mkdir(parents=True)
    (tmp_path / "simmatrix-run-dead/lock").touch()
    (tmp_path / "simmatrix-run-of-mine").mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as stranger:
        (logs / "ear-1.0.log").touch()
        (logs / "ear-1.0.group").write_text(str(stranger.pid))
        assert Project(tmp_path).simmatrix("clean", env={"TMPDIR": str(tmp_path)}).code == 0
        assert stranger.communicate(b"alive")[0] == b"alive"
    assert [path.name for path in tmp_path.iterdir()] == ["simmatrix-run-of-mine"]
