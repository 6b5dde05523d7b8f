"""A failure is played again where the harness itself could be its cause: on real brokers, and without warm starts."""

import json
import sys

import pytest

from simmatrix_bdd.faults.chaos.malformed import Malformed
from simmatrix_bdd.faults.chaos.stopped import Stopped
from simmatrix_bdd.faults.troubles.at_once import AtOnce
from simmatrix_bdd.faults.troubles.crash import Crash
from simmatrix_bdd.faults.troubles.idle import Idle
from simmatrix_bdd.faults.troubles.outage import BrokerOutage
from simmatrix_bdd.faults.troubles.preemption import HeldUp
from simmatrix_bdd.faults.troubles.repeat import Repeat
from simmatrix_bdd.faults.troubles.restart import RestartAfter
from simmatrix_bdd.faults.troubles.stall import Stall
from simmatrix_bdd.runner.real_replays import is_the_same_on_real_brokers
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL, Start, Stop
from tests.fleets.planted import results
from tests.runner.test_auto import ONE_SIGNAL, PRETENDING
from tests.support.needs import need
from tests.support.probes import probe_project
from tests.support.projects import Project
from tests.support.rig import need_backend

DOUBT = "the simulator may be at fault"
IS_SIMULATED = "IS_SIMULATED = 'SIMMATRIX_CASE' not in os.environ"
IS_FORKED = "IS_FORKED = b'simmatrix_start' in open(f'/proc/{os.getppid()}/cmdline', 'rb').read()"
QUICK = {"quiet": "100ms"}


def replays(project):
    lines = map(json.loads, project.read("simmatrix-results/repeats.jsonl").splitlines())
    return [line for line in lines if "replay" in line]


@pytest.mark.external
@pytest.mark.parametrize(
    ("handle", "is_doubted"),
    [("if not IS_SIMULATED: await say(1)", True), ("await say(1)\nawait say(2)", False), ("pass", False)],
    ids=["only simulated", "on both", "silent on both"],
)
def test_a_failure_that_real_brokers_do_not_have_casts_doubt_on_the_simulator(tmp_path, handle, is_doubted):
    need_backend("process")
    project = probe_project(tmp_path, handle, top=IS_SIMULATED, bus=QUICK | {"timeout": "1h"}).feature(ONE_SIGNAL)
    done = project.simmatrix("run")
    assert (done.code, DOUBT in done.out) == (1, is_doubted), done.out
    assert (DOUBT in project.read("simmatrix-results/report.html")) == is_doubted
    assert (DOUBT in project.simmatrix("explain").out) == is_doubted


@pytest.mark.external
def test_of_a_claim_only_the_point_that_failed_is_played_on_real_brokers(tmp_path):
    need_backend("process")
    top = f"{IS_SIMULATED}\nMARK = os.environ['DB'] + '.ran'\nIS_AGAIN = os.path.exists(MARK)\nopen(MARK, 'w').close()"
    project = probe_project(tmp_path, "await say(IS_SIMULATED and IS_AGAIN)", top=top, bus=QUICK)
    done = project.feature("Scenario: claim\n  Then a survives restarts\n").simmatrix("run")
    assert (done.code, DOUBT in done.out) == (1, True), done.out
    (replay,) = replays(project)
    assert (replay["backend"], replay["outcome"], replay["values"]["claim"]["points"]) == ("process", "passed", 0)


@pytest.mark.slow
def test_a_broker_that_does_not_work_changes_nothing(tmp_path):
    project = probe_project(tmp_path, "if not IS_SIMULATED: await say(1)", top=IS_SIMULATED).feature(ONE_SIGNAL)
    (project.write("bin/nats-server", "#!/bin/sh\nexit 1\n").folder / "bin/nats-server").chmod(0o755)
    done = project.simmatrix("run", env={"PATH": f"{tmp_path}/bin"})
    assert (done.code, DOUBT in done.out, "nats-server" in done.out) == (1, False, False), done.out


@pytest.mark.parametrize(
    ("event", "is_played"),
    [
        (Repeat("a", 1, "go", "once all has settled"), True),
        (Crash("a", 1, "go", "after", "ack", 1), True),
        (BrokerOutage("a", "2s"), True),
        (BrokerOutage("a", "10m"), False),
        (Idle("1m"), False),
        (Crash("a", 1, "go", "after", "commit", 1), False),
        (RestartAfter("a", 1, "go", "commit", 1), False),
        (Stall("a", 1, "go", 1), False),
        (HeldUp("a-1", "query", 1), False),
        (AtOnce(2), False),
        (Stopped("a"), False),
        (Malformed("a"), True),
    ],
    ids=str,
)
def test_what_only_the_simulator_can_play_or_is_a_race_says_nothing(tmp_path, event, is_played):
    contract = Project.toy(tmp_path, {"a": {"consumes": "go", "stores": True}}).contract
    case = CaseBuilder(contract).then(Stop("a"), Start("a"), event, SIGNAL).build()
    assert is_the_same_on_real_brokers(contract, case) == is_played


@pytest.mark.external
@pytest.mark.parametrize(("also_cold", "code"), [(False, 2), (True, 1)], ids=["only warm", "cold too"])
def test_a_failure_that_needs_a_warm_start_is_not_blamed_on_the_fleet(tmp_path, also_cold, code):
    need_backend("process")
    need(sys.platform == "linux", "Linux, where interpreters are kept warm")
    handle = f"await say(1)\nif IS_FORKED or {also_cold}: await say(2)"
    project = probe_project(tmp_path, handle, top=IS_FORKED, backend="process", bus=QUICK)
    project.feature("".join(ONE_SIGNAL.replace("the only one", f"number {n}") for n in range(8)))
    done = project.run(sys.executable, "-c", PRETENDING % 0, "run")
    assert (done.code, "It passes when its agents start cold" in done.out) == (code, not also_cold), done.out
    assert {result["outcome"] for result in results(project) if "warm" in result} == {
        "failed" if also_cold else "error"
    }
