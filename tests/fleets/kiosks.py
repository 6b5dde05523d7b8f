"""Copies of the kiosk fleet, each with the contract that a test wants."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from simmatrix_bdd import SimFleet
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SendSignal
from tests.support.needs import need
from tests.support.projects import Project
from tests.support.rig import need_backend

KIOSK = Path(__file__).with_name("kiosk")
ORDER = {"agent": "door", "http": "POST /orders", "payload": {"item": "tea"}}
BANK = {"routes": {"POST /charges": {"status": 201, "json": {"amount": "{{ input.price }}"}}}}


def _agent(role, **keys):
    return {"command": ["{{ python }}", "kiosk.py", role]} | keys


def door(**keys):
    usual = {"consumes": "signal", "produces": "orders.*.placed", "type": "order", "stores": True}
    return _agent("door", **usual | {"env": {"PORT": "{{ port }}"}} | keys)


def prices(**keys):
    return _agent("prices", **{"env": {"PORT": "{{ port }}"}} | keys)


def till(**keys):
    usual = {"consumes": "orders.*.placed", "produces": "paid", "type": "charge", "stores": True, "queue": True}
    return _agent("till", **usual | {"needs": "bank", "env": {"BANK": "{{ stub.bank }}"}} | keys)


def clerk(**keys):
    return _agent("clerk", **{"consumes": "ask", "type": "question", "stores": True} | keys)


def described(folder, agents, **keys):
    shutil.copytree(KIOSK, folder, dirs_exist_ok=True)
    contract = {
        "version": 1,
        "fleet": "kiosk",
        "backend": "process",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "ME": "{{ instance }}"},
        "signal": ORDER,
        "bus": {"timeout": "20s", "quiet": "200ms"},
        "matrix": {"topology": False},
        "database": {
            "schema": "kiosk.sql",
            "queries": {"records": "SELECT id, kind AS type FROM notes", "notes": "SELECT kind, detail FROM notes"},
        },
        "agents": agents,
    }
    return Project(folder).write("simmatrix.yaml", json.dumps(contract | keys, indent=1))


def kiosk(folder, agents, **keys):
    need_backend("process")
    return described(folder, agents, **keys)


def troubles(project, *arguments, env=None):
    """Run the features. By name, for each scenario: nothing if it passed, and else its outcome and message."""
    done = project.simmatrix("run", "--jobs", "2", *arguments, env=env)
    assert (project.folder / "simmatrix-results/results.jsonl").exists(), done.out
    found = {}
    for line in map(json.loads, project.read("simmatrix-results/results.jsonl").splitlines()):
        if line["kind"] == "scenario":
            trouble = "" if line["outcome"] == "passed" else f"{line['outcome']}: {line.get('message')}\n"
            found[line["name"]] = found.get(line["name"], "") + trouble
    assert found, done.out
    return found


def assert_all_hold(project, *arguments, env=None):
    found = troubles(project, *arguments, env=env)
    assert not any(found.values()), "\n".join(found.values())
    return set(found)


def answer_to(project, name=None, backend="process"):
    """What came back for one signal, as JSON, from a fleet that did all that it should."""
    case = CaseBuilder(project.contract).then(SendSignal(name or "")).build()
    with SimFleet(project.contract, case, backend=backend) as fleet:
        fleet.run()
        fleet.verify()
        return json.loads(fleet.snapshot.answer.body)


def need_namespaces():
    probe = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--user", "--map-current-user"]), "true"]
    need(sys.platform == "linux" and subprocess.run(probe).returncode == 0, "network namespaces")
