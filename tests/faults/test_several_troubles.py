"""Any number of troubles in one scenario."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simmatrix_bdd.errors import CannotTell, PointMissed
from simmatrix_bdd.explore.attempt import ClaimResult, try_point
from simmatrix_bdd.explore.points import Point
from simmatrix_bdd.explore.references import Setup
from simmatrix_bdd.faults.troubles.at_once import AtOnce, Gather
from simmatrix_bdd.faults.troubles.crash import Crash
from simmatrix_bdd.faults.troubles.meet import Meet
from simmatrix_bdd.faults.troubles.postpone import Postpone
from simmatrix_bdd.faults.troubles.repeat import Repeat
from simmatrix_bdd.faults.troubles.restart import RestartAfter, RestartBefore, RestartDuring
from simmatrix_bdd.faults.troubles.swap import Swap
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.tollroads import mend, scenario, tollroad

SAME = "And one signal is sent", "Then the fleet ends as it would have without the trouble"
TWO_CRASHES = [f'biller crashes before ack 1 for its input {n} on "car.left"' for n in (1, 2)]
CRASH = 'biller crashes after commit 1 for its input {} on "car.left"'
KNOWS_OF_A_RESTART = """
SKIPS = ["left"] if os.path.exists(os.environ["DB"] + ".left") else []
"""
SKIPS_ONE_AFTER_A_RESTART = """\
        open(os.environ["DB"] + "." + kind, "w").close()
        if kind in SKIPS:
            return SKIPS.remove(kind)
"""
TWO_AGENTS = [
    'input 1 of gate on "road.car" comes a second time, once all has settled',
    'biller is restarted before its input 2 on "car.left"',
]


def verdict(project, steps):
    return project.feature(scenario(*(f"When {step}" for step in steps), *SAME)).behave()


@pytest.mark.parametrize("backend", ["in-process", "process", pytest.param("docker", marks=pytest.mark.calm)])
def test_a_defect_that_takes_a_crash_during_the_recovery_from_a_crash(tmp_path, backend):
    project = tollroad(tmp_path, "third delivery", backend, durable=True)
    done = verdict(project, TWO_CRASHES[:1])
    assert done.code == 0, done.out
    done = verdict(project, TWO_CRASHES)
    assert "0 scenarios passed, 1 failed" in done.out, done.out
    assert "what was written to takings" in done.out
    done = verdict(mend(project, "third delivery"), TWO_CRASHES)
    assert done.code == 0, done.out


@pytest.mark.parametrize("troubles", [TWO_AGENTS, TWO_AGENTS[::-1]], ids=["upstream first", "downstream first"])
def test_troubles_on_two_agents_strike_in_the_order_of_their_inputs(tmp_path, troubles):
    project = tollroad(tmp_path, "forgets")
    assert verdict(project, TWO_AGENTS[:1]).code == 0
    assert "0 scenarios passed, 1 failed" in verdict(project, troubles).out
    assert verdict(mend(project, "forgets"), troubles).code == 0


def test_one_trouble_that_never_happens_leaves_no_verdict(tmp_path):
    done = verdict(tollroad(tmp_path), [TWO_AGENTS[0], 'input 3 of biller on "car.left" is lost'])
    assert 'never brought the fleet to this point: input 3 of biller on "car.left" is lost' in done.out
    assert "0 scenarios passed, 0 failed, 1 error" in done.out


@pytest.mark.parametrize("last", [SAME[1], "Then the fleet recovers", "When biller is stopped while handling a signal"])
def test_a_trouble_with_no_signal_after_it_leaves_no_verdict(tmp_path, last):
    lost = 'input 1 of biller on "car.left" is lost'
    done = tollroad(tmp_path).feature(scenario("When one signal is sent", f"And {lost}", last)).behave()
    assert f"no step after it sends a signal: {lost}" in done.out
    assert "0 scenarios passed, 0 failed, 1 error" in done.out


def announcing(folder):
    """On core NATS. The biller publishes before it does anything else, so a crash there loses the whole input."""
    project = tollroad(folder).edit("simmatrix.yaml", "bus: {", "state: {ignore: [beat]}\nbus: {")
    for kind in ("entered", "left"):
        project.edit("simmatrix.yaml", f"type: {kind},", f"type: {kind}, produces: beat,")
    announce = 'await message._client.publish("beat")\n        await message._client.flush()'
    return project.edit("tollroad.py", "await self.book(", f"{announce}\n        await self.book(")


def lost_in_a_crash(n, way="left"):
    return f'biller crashes before publish 1 for its input {n} on "car.{way}"'


def test_each_of_two_inputs_on_core_nats_may_be_lost_in_its_crash(tmp_path):
    done = verdict(announcing(tmp_path), [lost_in_a_crash(1, "entered"), lost_in_a_crash(1)])
    assert done.code == 0, done.out


def test_only_the_interrupted_input_may_be_lost_though_a_repeat_has_shifted_the_numbers(tmp_path):
    """The first car comes twice, so inputs 1 and 2 are its own, and 3 is the second car's."""
    project, first_car = announcing(tmp_path), "one signal is sent"
    for n in (2, 3):
        done = verdict(project, [TWO_AGENTS[0], lost_in_a_crash(n), first_car])
        assert done.code == 0, done.out
    project.edit("tollroad.py", "        await self.book(", SKIPS_ONE_AFTER_A_RESTART + "        await self.book(")
    project.edit("tollroad.py", "class Biller:", KNOWS_OF_A_RESTART + "class Biller:")
    assert "0 scenarios passed, 1 failed" in verdict(project, [TWO_AGENTS[0], lost_in_a_crash(2), first_car]).out


@pytest.mark.parametrize(
    "troubles",
    [
        [CRASH.format(2), CRASH.format(1), "the next 2 signals are sent at once", "one signal is sent"],
        [CRASH.format(1), 'biller is restarted before its input 1 on "car.left"'],
    ],
    ids=["the later input first", "a crash and a restart at one input"],
)
def test_the_order_of_their_steps_does_not_matter(tmp_path, troubles):
    done = verdict(tollroad(tmp_path, durable=True), troubles)
    assert done.code == 0, done.out


def test_a_trouble_strikes_when_a_start_brings_its_input(tmp_path):
    steps = ["biller is stopped", CRASH.format(1), "one signal is sent", "biller is started"]
    project = tollroad(tmp_path, "duplicates", durable=True)
    project.feature(scenario(*(f"When {step}" for step in steps), SAME[1]))
    assert "what was written to takings" in project.behave().out
    done = mend(project, "duplicates").behave()
    assert done.code == 0, done.out


def test_one_input_cannot_be_interrupted_twice(tmp_path):
    done = verdict(tollroad(tmp_path, durable=True), [CRASH.format(1), TWO_CRASHES[0]])
    assert "an input is interrupted once" in done.out


numbers, subjects = st.integers(1, 2), st.sampled_from(["car.entered", "car.left"])
at = st.just("biller"), numbers, subjects
effects = st.sampled_from(["commit", "ack"])
copies = st.sampled_from(["at once", "once all has settled"])
TROUBLES = st.one_of(
    st.builds(Repeat, *at, copies | st.just("after a restart")),
    st.builds(Repeat, st.just("gate"), numbers, st.just("road.car"), copies),
    st.builds(Crash, *at, st.just("after"), effects, st.just(1)),
    st.builds(RestartAfter, *at, effects, st.just(1)),
    st.builds(RestartBefore, *at),
    st.builds(RestartDuring, *at),
    st.builds(Postpone, *at, st.just("1s")),
    st.builds(Swap, st.just("biller"), numbers, st.just("car.entered"), numbers, st.just("car.left")),
    st.builds(Meet, st.just("biller"), numbers, st.just("car.entered"), numbers, st.just("car.left")),
    st.builds(Gather, st.just("biller"), st.just(2), subjects),
    st.just(AtOnce(2)),
)


@pytest.mark.slow
def test_a_correct_fleet_is_never_blamed_for_any_mix_of_troubles(tmp_path):
    contract, judged = tollroad(tmp_path, durable=True).contract, []

    @settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(TROUBLES, min_size=2, max_size=3, unique=True), st.integers(1, 2))
    def try_mix(troubles, instances):
        arranged = CaseBuilder(contract).run("biller", instances).then(*troubles, SIGNAL, SIGNAL)
        try:
            try_point(Setup(contract, "in-process", 0), Point(arranged, "a mix"), ClaimResult("biller", "crashes"))
        except CannotTell as error:
            assert isinstance(error, PointMissed)
            judged.append(False)
        else:
            judged.append(True)

    try_mix()
    assert sum(judged) > 0.7 * len(judged)
