"""Small fleets with planted defects, and ways to read what a run left."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from simmatrix_bdd.predict.rows import Rows
from simmatrix_bdd.report.fleet import describe_fleet
from simmatrix_bdd.report.results import Folder, RunManifest, as_line
from tests.support.projects import Project

AGENTS = {
    "mic": {"consumes": "go", "produces": "sound", "stores": True, "instances": [1, 2, 3], "can_fail": False},
    "owl": {"consumes": "sound", "produces": "found.owl", "stores": True},
    "crow": {"consumes": "sound", "produces": "found.crow", "stores": True},
    "judge": {"consumes": "found.*", "produces": "verdict", "window": "1s"},
}
SMALL = {"mic": AGENTS["mic"] | {"instances": [1, 2]}, "owl": AGENTS["owl"]}
"""Six rows."""
HOOKS = """
from simmatrix_bdd.environment import *
import os, pathlib, signal, threading

def before_step(context, step):
    if step.step_type == "then" and (case := context.simmatrix.record.case):
        {}
"""


def small(folder, **keys):
    return Project.toy(folder, SMALL, **keys).generate()


def with_hook(project, statement):
    """Run a statement before each Then-step, with the scenario's `case` at hand."""
    return project.write("features/environment.py", HOOKS.format(statement))


def results(project, out="simmatrix-results", kind="scenario"):
    lines = map(json.loads, project.read(f"{out}/results.jsonl").splitlines())
    return [line for line in lines if line["kind"] == kind]


def as_typed(project, command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    program, *arguments = shlex.split(command)
    return project.run(str(Path(sys.executable).parent / program), *arguments, env={"PATH": path})


def started(project, *arguments, **options):
    """Ctrl-C reaches it even when the tests run as a background job, which ignores that signal."""
    return subprocess.Popen(
        [sys.executable, "-m", "simmatrix_bdd", *arguments],
        cwd=project.folder,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options,
    )


def until(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def pretended(contract, folder, fails):
    """A folder with a result for every row, in which those that `fails` picks have failed."""
    folder = Folder(folder)
    folder.start(RunManifest("simmatrix", 1, describe_fleet(contract), {}, finished=True))
    with (folder.path / "results.jsonl").open("wb") as file:
        for index, row in enumerate(Rows(contract)):
            line = {"version": 1, "kind": "scenario", "name": "", "case": row.case.id, "feature": "matrix"}
            line |= {"outcome": "failed" if fails(row) else "passed", "position": index, "row": index, "seconds": 0}
            line |= {"down": row.down, "placement": dict(row.case.placement), "timeline": [["signal", "", ""]]}
            file.write(as_line(line))
    return folder
