"""Puppets on any backend, driven through the World protocol."""

import itertools
import json
import re
import subprocess
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends import make_backend
from simmatrix_bdd.backends.base import CaseSetup, Launch
from simmatrix_bdd.backends.docker.compose.project import find_compose
from simmatrix_bdd.backends.docker.engine.client import connect, find_engine
from simmatrix_bdd.backends.process import find_server
from simmatrix_bdd.history.record import History
from simmatrix_bdd.predict.flow import flow_of
from simmatrix_bdd.rule_chain import RuleChain
from simmatrix_bdd.scenario.draws import Draws
from tests.support.needs import need
from tests.support.projects import Project

FLEET = Path(__file__).parents[1] / "fleets/puppet"
DOCKER = {"compose": str(FLEET / "compose.yml"), "broker": "bus", "data_dir": "/data"}
REAL = ["process", "docker"]
ALL = ["in-process", *REAL]
NOTES = {"notes": "SELECT uid FROM notes ORDER BY uid"}


@cache
def _lack(backend):
    try:
        if backend == "process":
            find_server()
        elif backend == "docker":
            engine = find_engine()
            # The SDK leaves a socket open when no engine runs, and that warning would fail some later test.
            if subprocess.run(["docker", "version"], capture_output=True).returncode:
                return f"no Docker Engine answers at {engine}"
            connect(engine).close()
            find_compose()
    except CannotTell as error:
        return str(error)
    return None


def need_backend(backend):
    need(not _lack(backend), f"the {backend} backend: {_lack(backend)}")


def puppet_contract(folder, agent=None, **keys):
    env = {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "DB_URL": "{{ db_url }}", "ME": "{{ instance }}"}
    env |= {"FILES": "{{ case_dir }}", "MODEL": "{{ llm_url }}", "TEXT": "$HOME ${X} 'a\" \\n é"}
    puppet = {"consumes": "go", "produces": "news", "python": "puppet:main", "service": "puppet"} | (agent or {})
    keys = {"env": env, "docker": DOCKER, "pythonpath": str(FLEET), "llm": {"routes": {"any": [{"text": "hi"}]}}} | keys
    return Project.toy(folder, {"puppet": puppet}, **keys).contract


class Rig:
    def __init__(self, name, contract):
        need_backend(name)
        self.name, self.contract = name, contract
        self.backend = make_backend(name, contract)

    def close(self):
        self.backend.close()

    @contextmanager
    def case(self, *hosts, start=True, **setup):
        """One puppet on each of `hosts`: puppet-1, puppet-2, ..."""
        key = self.contract.program("puppet", self.name)
        program = {key: getattr(self.contract.agents["puppet"], key)}
        launches = [Launch(f"puppet-{i}", "puppet", host, self.contract, **program) for i, host in enumerate(hosts, 1)]
        history = History(flow_of(self.contract))
        setup = CaseSetup(max(hosts), launches, Draws("seed"), history, RuleChain(history), **setup)
        with closing(self.backend.open(setup)) as world:
            show = Show(world, setup)
            if start:
                show.start(*show.launches)
            yield show


class Show:
    def __init__(self, world, setup):
        self.world, self.history = world, setup.history
        self.chain = setup.chain
        self.launches = {launch.name: launch for launch in setup.launches}
        self._orders = itertools.count()

    def until(self, condition):
        deadline = self.world.now() + 60
        while not (found := condition()):
            assert self.world.now() < deadline, {name: self.world.output(name) for name in self.launches}
            self.world.advance(1)
        return found

    def subjects(self, name):
        return {subscription.subject for subscription in self.world.subscriptions(name)}

    def ready(self, *names):
        self.until(lambda: all(f"do.{name}" in self.subjects(name) for name in names) and not self.world.unlinked())

    def start(self, *names):
        for name in names:
            self.world.start(self.launches[name])
        self.ready(*names)

    def ended(self, name):
        self.until(lambda: self.world.exit_status(name) is not None and not self.world.subscriptions(name))
        return self.world.exit_status(name)

    def publish(self, host, subject, payload):
        self.world.publish(host, self.history.record_foreign(self.world.now(), subject, payload))

    def deliver(self, name, subject, payload):
        return self.world.deliver(name, self.history.record_foreign(self.world.now(), subject, payload))

    def tell(self, name, *order):
        number = next(self._orders)
        self.publish(self.launches[name].host, f"do.{name}", json.dumps([number, *order]).encode())
        return number

    def result(self, name, number):
        return json.loads(self.until(lambda: re.search(rf"^done {number} (.*)\n", self.world.output(name), re.M))[1])

    def do(self, name, *order):
        return self.result(name, self.tell(name, *order))

    def subscribe(self, name, subject, queue=""):
        self.do(name, "subscribe", subject, queue)
        self.until(lambda: subject in self.subjects(name) and not self.world.unlinked())

    def heard(self, name, subject="news"):
        return re.findall(rf"^heard {re.escape(subject)} (.*)\n", self.world.output(name), re.M)

    def hears(self, name, text, subject="news"):
        """Wait for that message, and return all that came up to it."""
        self.until(lambda: text in self.heard(name, subject))
        return self.heard(name, subject)

    def notes(self):
        return [uid for (uid,) in self.world.stores.usual.read(NOTES)["notes"].rows]
