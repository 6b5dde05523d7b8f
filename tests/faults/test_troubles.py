"""Troubles written by hand, on real brokers too."""

import re

import pytest

from simmatrix_bdd.faults.catalog import read_event
from simmatrix_bdd.faults.troubles.at_once import AtOnce, Gather
from simmatrix_bdd.faults.troubles.crash import Crash
from simmatrix_bdd.faults.troubles.idle import Idle
from simmatrix_bdd.faults.troubles.lose import Lose
from simmatrix_bdd.faults.troubles.meet import Meet
from simmatrix_bdd.faults.troubles.outage import BrokerOutage, StartInOutage
from simmatrix_bdd.faults.troubles.postpone import Postpone
from simmatrix_bdd.faults.troubles.repeat import Repeat
from simmatrix_bdd.faults.troubles.restart import RestartBefore
from simmatrix_bdd.faults.troubles.swap import Swap
from simmatrix_bdd.scenario.events import SendSignals
from tests.fleets.tollroads import mend, results, scenario, tollroad

SIGNAL = "And one signal is sent"
SAME = "Then the fleet ends as it would have without the trouble"
BY_HAND = {
    "duplicates": ['When input 1 of biller on "car.left" comes a second time, at once', SIGNAL],
    "reordering": ['When input 1 of biller on "car.entered" comes after its input 1 on "car.left"', SIGNAL],
    "concurrency": [
        "Given biller runs 2 instances",
        'When what the next 2 signals bring biller on "car.left" comes at once',
        SIGNAL,
        SIGNAL,
    ],
    "restarts": ['When biller is restarted before its input 2 on "car.left"', SIGNAL, SIGNAL],
    "outages": ["When the broker of biller is away for 1s", SIGNAL],
}
MISTAKES = {
    'When input 1 of biller on "car.lft" is lost': 'biller has no input on "car.lft"; did you mean "car.left"',
    'When input 3 of biller on "car.left" is lost': "never brought the fleet",
    'When input 1 of biller on "car.left" comes after its input 1 on "car.left"': "cannot come after itself",
    'When input 1 of biller on "car.left" comes together with its input 1 on "car.left"': "together with itself",
    'When input 1 of biller on "car.left" comes together with its input 2 on "car.left"': "never brought the fleet",
    'When biller crashes after publish 1 for its input 1 on "car.left"': "made no publish 1 .* it made commit",
    'When biller crashes before commit 1 for its input 1 on "car.left"': "a commit is only seen when it is made",
    'When input 1 of biller on "car.left" comes a second time, at once and to another instance': "no other instance",
}


@pytest.mark.parametrize(
    ("backend", "bug"), [*(("process", bug) for bug in BY_HAND), ("docker", "duplicates"), ("docker", "outages")]
)
def test_a_trouble_tells_the_defect_from_the_correct_fleet(tmp_path, backend, bug):
    project = tollroad(tmp_path, bug, backend).feature(scenario(*BY_HAND[bug], SAME))
    done = project.behave()
    assert "0 scenarios passed, 1 failed" in done.out, done.out
    assert ("was not ready" if bug == "outages" else "what was written to takings") in done.out, done.out
    done = mend(project, bug).behave()
    assert done.code == 0, done.out


@pytest.mark.parametrize("backend", ["process", pytest.param("docker", marks=pytest.mark.calm)])
def test_a_durable_agent_is_killed_at_its_ack(tmp_path, backend):
    project = tollroad(tmp_path, "crashes", backend, durable=True).generate()
    done = project.behave("--tags", "@survives-crashes")
    assert 'biller does not survive a crash just after its ack, for its input on "car.entered"' in done.out, done.out

    done = mend(project, "crashes").simmatrix("run", "--tags", "@survives-crashes")
    assert results(project)["biller survives crashes"]["outcome"] == "passed", done.out
    assert f"on {backend}, no crash was tried right after a commit to SQLite: those are not seen" in done.out


@pytest.mark.parametrize("step", MISTAKES)
def test_a_trouble_that_cannot_happen_is_an_error_and_never_a_pass(tmp_path, step):
    done = tollroad(tmp_path).feature(scenario(step, SIGNAL, SAME)).behave()
    assert re.search(MISTAKES[step], done.out), done.out
    assert "0 scenarios passed, 0 failed, 1 error" in done.out


@pytest.mark.parametrize(
    "event",
    [
        Repeat("a", 2, "x.*", "after a restart"),
        Swap("a", 1, "x", 2, 'y"'),
        Meet("a", 1, "x", 2, "y"),
        Crash("a", 1, "x", "after", "ack", 1),
        RestartBefore("a", 1, "x"),
        Lose("a", 1, "x"),
        Postpone("a", 1, "x", "2s"),
        Gather("a", 2, "x"),
        AtOnce(2),
        BrokerOutage("a", "10m"),
        Idle("1s"),
        StartInOutage("a", "5s"),
        SendSignals(50),
    ],
    ids=lambda event: event.kind,
)
def test_a_trouble_is_read_back_from_results(event):
    assert read_event(*event.stored()) == event
