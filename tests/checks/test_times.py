import pytest

from simmatrix_bdd.checks.end_states.times import gap, stamp_of
from simmatrix_bdd.history.end_state import Moment

VIRTUAL, YEAR = 1_767_268_800.5, 365 * 86400


def stamp(added, *, delay, today):
    """Of a run on the machine's `today`, whose row came after `delay` virtual seconds."""
    return stamp_of(VIRTUAL + delay + added, Moment(VIRTUAL, today), Moment(VIRTUAL + delay, today + 0.1))


@pytest.mark.parametrize("today", [VIRTUAL + 3600, VIRTUAL + YEAR - 9000, VIRTUAL + 2 * YEAR])
@pytest.mark.parametrize("added", [0, YEAR])
def test_the_verdict_on_a_time_does_not_depend_on_todays_date(added, today):
    undisturbed = stamp(added, delay=0, today=today)
    assert gap(stamp(added, delay=600, today=today + 1), undisturbed) == 0
    assert gap(stamp(added + 90, delay=600, today=today + 1), undisturbed) == pytest.approx(90, abs=1)
