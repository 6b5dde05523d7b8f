"""Small fleets of actors, and ways to run them."""

import pytest

from simmatrix_bdd import FleetFailure, SimFleet, frontier
from tests.support.projects import Project

SIZE = "{{ signal.size }}"
SIGNALS = {
    "signal": {"subject": "go", "payload": {"id": "{{ id }}", "size": 3, "total": 650}},
    "signals": {"costly": {"payload": {"id": "{{ id }}", "size": 1, "total": 90000}}},
}


def actors(folder, agents, **keys):
    return Project.actors(folder, agents, **SIGNALS | keys)


def doing(agents, name, **does):
    """The same contract, with an agent that does something else."""
    return agents | {name: agents[name] | {"x-does": does}}


def red_cases(project, backend="in-process"):
    """The message of each case of the frontier that fails, by its description."""
    contract, found = project.contract, {}
    for case in frontier(contract):
        try:
            with SimFleet(contract, case, backend=backend) as fleet:
                fleet.run()
                fleet.verify()
        except FleetFailure as failure:
            found[case.describe()] = str(failure)
    return found


def assert_passes(project, *tags):
    done = project.generate().behave(*(f"--tags={tag}" for tag in tags or ["@ci"]))
    if done.code:
        pytest.fail(done.out)
