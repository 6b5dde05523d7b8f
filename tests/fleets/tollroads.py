"""Copies of the tollroad fleet, correct or with one defect."""

import json
import shutil
from pathlib import Path

from tests.support.projects import Project
from tests.support.rig import FLEET, need_backend


def tollroad(folder, bug="none", backend="in-process", *, durable=False):
    need_backend(backend)
    shutil.copytree(Path(__file__).with_name("tollroad"), folder, dirs_exist_ok=True)
    shutil.copy(FLEET / "Dockerfile", folder)
    project = Project(folder).edit("simmatrix.yaml", 'BUG: "none"', f'BUG: "{bug}"')
    project.edit("simmatrix.yaml", "env:", f"backend: {backend}\nenv:")
    if backend != "in-process":  # agents start slowly beside the other tests
        project.edit("simmatrix.yaml", "timeout: 8s", f"timeout: {25 if backend == 'docker' else 14}s")
    if durable:
        project.edit("simmatrix.yaml", 'DURABLE: "no"', 'DURABLE: "yes"')
        project.edit("simmatrix.yaml", "bus: {", "bus: {jetstream: true, streams: {CARS: [car.*]}, ")
        project.edit("simmatrix.yaml", "    queue: true", "    queue: true\n    durable: true")
    return project


def mend(project, bug):
    return project.edit("simmatrix.yaml", f'BUG: "{bug}"', 'BUG: "none"')


def results(project):
    """Each scenario's line, by its name."""
    lines = map(json.loads, project.read("simmatrix-results/results.jsonl").splitlines())
    return {line["name"]: line for line in lines if line["kind"] == "scenario"}


def scenario(*steps):
    return "\n".join(["  Scenario: by hand", *(f"    {step}" for step in steps), ""])
