"""Small users' projects in a temporary folder, driven through the real commands."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from simmatrix_bdd import load_contract
from simmatrix_bdd.features.files import GLUE, pending_changes
from tests.support import forked

ROOT = Path(__file__).parents[2]
TOY = ROOT / "tests/fleets"


@dataclass
class Done:
    code: int
    out: str


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def aviary(cls, folder):
        """The reference fleet, with no features yet."""
        shutil.copytree(ROOT / "examples/aviary", Path(folder, "examples/aviary"))
        shutil.copy(ROOT / "simmatrix.yaml", folder)
        return cls(folder)

    @classmethod
    def toy(cls, folder, agents, **keys):
        """A fleet of fleets/toy.py agents that do what `agents` says. The signal is on `go`."""
        project = cls(folder)
        project.write("simmatrix.yaml", json.dumps(toy_contract(agents, **keys), indent=1))
        for name in ("toy.py", "toy.sql"):
            shutil.copy(TOY / name, folder)
        return project

    @classmethod
    def actors(cls, folder, agents, **keys):
        """The same with fleets/actor.py, which knows branches, counts and servers too."""
        project = cls.toy(folder, agents, **keys)
        shutil.copy(TOY / "actor.py", project.folder / "toy.py")
        return project

    @property
    def contract(self):
        return load_contract(self.folder / "simmatrix.yaml")

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return self

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text, f"{old!r} is not in {name}"
        (self.folder / name).write_text(text.replace(old, new, 1), encoding="utf-8")
        return self

    def generate(self):
        pending_changes(self.contract).apply()
        return self

    def feature(self, scenarios, name="own"):
        """Write a hand-written feature, and the two glue files where they are missing."""
        for file, text in GLUE.items():
            if not (self.folder / "features" / file).exists():
                self.write(f"features/{file}", text)
        return self.write(f"features/{name}.feature", f"Feature: {name}\n{textwrap.dedent(scenarios)}")

    def run(self, *command, env=None):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=900,
        )
        return Done(done.returncode, done.stdout)

    def _module(self, *command, env):
        if env or not forked.can_fork():
            return self.run(sys.executable, "-m", *command, env=env)
        return Done(*forked.run_module(self.folder, *command))

    def behave(self, *arguments, env=None):
        return self._module("behave", "-f", "plain", "--no-skipped", *arguments, env=env)

    def simmatrix(self, *arguments, env=None):
        return self._module("simmatrix_bdd", *arguments, env=env)


def toy_contract(agents, **keys):
    """Each agent gets its own description in SPEC. `x-does` overrides what it really does, for planted defects."""
    described = {}
    for name, agent in agents.items():
        spec = agent | agent.get("x-does", {}) | {"subjects": {n: _served_by(a) for n, a in agents.items()}}
        program = {} if "stand_in" in agent else {"python": "toy:main"}
        described[name] = (
            program | agent | {"env": {"SPEC": f"{{% raw %}}{json.dumps(spec)}{{% endraw %}}"} | agent.get("env", {})}
        )
    queries = {
        "records": "SELECT uid AS id, kind AS type, root, parent FROM notes",
        "entities": "SELECT uid AS id FROM verdicts",
        "evidence": "SELECT verdict AS entity, kind AS type, sensor FROM grounds",
    }
    return {
        "version": 1,
        "fleet": "toy",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "ME": "{{ instance }}"},
        "signal": {"subject": "go", "payload": {"id": "{{ id }}"}},
        "database": {"schema": "toy.sql", "queries": queries},
        "agents": described,
    } | keys


def _served_by(agent):
    return next((keys["serves"] for keys in (agent, *agent.get("handlers", ())) if "serves" in keys), None)
