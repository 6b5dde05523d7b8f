"""Any number of troubles in one scenario."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simmatrix_bdd.errors import PointMissed
from simmatrix_bdd.explore.claims import ClaimResult, try_point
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
from tests.support.rig import ALL

SAME = "And one signal is sent", "Then the fleet ends as it would have without the trouble"
TWO_CRASHES = [f'biller crashes before ack 1 for its input {n} on "car.left"' for n in (1, 2)]
TWO_AGENTS = [
    'input 1 of gate on "road.car" comes a second time, once all has settled',
    'biller is restarted before its input 2 on "car.left"',
]


def verdict(project, troubles):
    return project.feature(scenario(*(f"When {trouble}" for trouble in troubles), *SAME)).behave()


@pytest.mark.parametrize("backend", ALL)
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


def test_each_of_two_inputs_on_core_nats_may_be_lost_in_its_crash(tmp_path):
    project = tollroad(tmp_path)
    announce = 'await message._client.publish("beat")\n        await message._client.flush()'
    project.edit("tollroad.py", "await self.book(", f"{announce}\n        await self.book(")
    project.edit("simmatrix.yaml", "type: entered,", "type: entered, produces: beat,")
    project.edit("simmatrix.yaml", "type: left,", "type: left, produces: beat,")
    crashes = [f'biller crashes before publish 1 for its input 1 on "car.{way}"' for way in ("entered", "left")]
    done = verdict(project, crashes)
    assert done.code == 0, done.out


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
        except PointMissed:
            judged.append(False)
        else:
            judged.append(True)

    try_mix()
    assert sum(judged) > 0.7 * len(judged)
