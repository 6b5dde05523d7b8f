"""Probes and tiers: who is missing, and what follows from that."""

import re

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.deployment.availability import describe, missing_core
from simmatrix_bdd.errors import Skip
from tests.fleets.askers import verdicts
from tests.support.projects import Project

SIGNED_OUT = ["sh", "-c", "echo {{ agent }} >> probed; echo checking; echo not signed in >&2; exit 3"]


def workers(folder, **changes):
    """Workers a, b and c."""
    agents = {
        name: {"group": "workers", "consumes": "go", "produces": f"out.{name}", "tier": "extended"}
        | changes.get(name, {})
        for name in "abc"
    }
    return Project.toy(folder, agents)


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({}, "available .* installed, has no probe"),
        ({"probe": ["{{ python }}", "-c", "pass"]}, "available .* passes its probe"),
        ({"probe": SIGNED_OUT}, "missing .* its probe exited with status 3: not signed in"),
        ({"probe": "no-such-probe"}, "missing .* its probe cannot be started.*no-such-probe"),
        ({"probe": ["sh", "-c", 'test "$KEY" = k -a -z "$(ls -A ~)"'], "env": {"KEY": "k"}}, "available"),
        ({"env": {"KEY": "{{ env.SIMMATRIX_NO_SUCH_KEY }}"}}, "missing .*SIMMATRIX_NO_SUCH_KEY"),
        ({"command": "no-such-agent"}, 'missing .* not installed: "no-such-agent" is not on PATH'),
        ({"command": "./toy.sql"}, "missing .* not an executable file"),
        ({"python": "no_such.agent:main"}, 'missing .* no module "no_such.agent"'),
        ({"python": "json.no_such:main"}, 'missing .* no module "json.no_such"'),
        ({"stand_in": {}, "probe": SIGNED_OUT}, "available .* stand-in"),
    ],
)
def test_each_agent_is_described_with_the_reason_and_the_time(tmp_path, agent, said):
    lines = describe(workers(tmp_path, a=agent).contract, "process")
    assert len(lines) == 3
    assert re.match(f"a +extended +{said}", lines[0]), lines[0]
    assert re.search(r" \d+\.\d\ds ", lines[0])


def test_a_probe_that_hangs_is_given_up(tmp_path):
    agent = {"consumes": "go", "produces": "out", "probe": ["sh", "-c", "sleep 600 & wait"]}
    contract = Project.toy(tmp_path, {"a": agent}, bus={"timeout": "200ms"}).contract
    assert "did not end within bus.timeout" in describe(contract)[0]
    assert missing_core(contract) == ["a"]


def test_a_missing_core_agent_is_an_error_even_beside_a_missing_extended_one(tmp_path):
    project = workers(tmp_path, a={"probe": SIGNED_OUT}, b={"probe": SIGNED_OUT, "tier": "core"})
    with pytest.raises(CannotTell, match=r"the core agent b is missing .*not signed in"), SimFleet(project.contract):
        pytest.fail("it started")
    with (
        pytest.raises(Skip, match="extended agent a"),
        SimFleet(project.edit("simmatrix.yaml", '"tier": "core"', '"tier": "extended"').contract),
    ):
        pytest.fail("it started")


def test_a_missing_extended_agent_skips_just_the_scenarios_that_need_it_up(tmp_path):
    project = workers(tmp_path, a={"probe": SIGNED_OUT}).feature("""
  Scenario: up
    When one signal is sent
    Then the published messages are exactly none
  Scenario: started later
    Given the surviving workers are everything except a
    When a is started
  Scenario: down
    Given the surviving workers are everything except a
    When one signal is sent
    Then the published messages are exactly b, c
""")
    done = project.behave()
    assert (done.code, verdicts(done)) == (0, {"passed": 1, "skipped": 2}), done.out
    assert "the extended agent a is missing (installed, but its probe exited with status 3: not signed in)" in done.out
    assert project.read("probed") == "a\n"


def test_a_scenario_takes_a_path_by_how_many_are_available(tmp_path):
    project = workers(tmp_path, a={"probe": SIGNED_OUT}).feature("""
  Scenario: three
    Given at least 3 workers are available
    When one signal is sent
  Scenario: one
    Given exactly 1 workers is available
    When one signal is sent
  Scenario: two
    Given at least 2 workers are available
    And second runs 2 instances
    When first is killed
    And one signal is sent
    Then the published messages are exactly c x2
    And the published messages are exactly second x2
""")
    done = project.behave()
    assert (done.code, verdicts(done)) == (0, {"passed": 1, "skipped": 2}), done.out
    assert "needs at least 3 workers, and this machine has 2: the extended agent a is missing" in done.out


def test_an_unknown_group_is_an_error(tmp_path):
    done = workers(tmp_path).feature("Scenario: s\n  Given at least 1 wokers are available\n").behave()
    assert (verdicts(done), 'did you mean "workers"' in done.out) == ({"error": 1}, True), done.out
