"""The end state of a run of two versions, against that of each alone."""

from collections import Counter
from dataclasses import replace

import pytest

from simmatrix_bdd.checks.end_states.rules import Rules
from simmatrix_bdd.checks.end_states.versions import compare_with_either
from simmatrix_bdd.history.end_state import EndState, Moment, Part
from simmatrix_bdd.history.ids import spelled_alike

IDS = {"A": "0b9f6c1e-52a7-4d0e-9a53-6f1d2c3b4a51", "B": "7c2e8d90-13b4-4f6a-8c27-9e5d4a3b2c10"}
RULES = Rules(frozenset(), frozenset(), frozenset(), frozenset())


def state(text):
    """Each word is a row: its table, then A or B for its signal, then its cells x and y. A dot is NULL."""
    changes = {}
    for table, signal, x, y in text.split():
        cells = (
            ("signal", IDS.get(signal)),
            *((name, None if cell == "." else cell) for name, cell in (("x", x), ("y", y))),
        )
        changes.setdefault(Part("table", table), Counter())[cells] += 1
    numbers, now = {spelled_alike(identity): number for number, identity in enumerate(IDS.values())}, Moment(0, 0)
    return EndState(changes, {}, {}, {}, frozenset(), numbers, {}, now, now, {}, {}, {}, (), {}, frozenset())


def is_right(old, new, found, rules=RULES, unfinished=frozenset()):
    previous = replace(state(old), unfinished=unfinished)
    return not compare_with_either(state(found), replace(state(new), previous=previous), rules)


@pytest.mark.parametrize(
    ("old", "new", "right", "wrong"),
    [
        ("tAo. tBo.", "tAo. tBo.", ["tAo. tBo."], ["tAo.", "tAo. tBn."]),
        ("tAo. tBo.", "tAn. tBn.", ["tAo. tBn.", "tAn. tBn."], ["tAo.", "tAo. tAn.", "tAo. tAn. tBn.", "tAz. tBn."]),
        ("tAoo", "tAnn", ["tAoo", "tAnn"], ["tAon", "tA..", ""]),
        ("tAo.", "tA.n", ["tAo.", "tA.n", "tAon"], ["tA..", "tAoz"]),
        ("tAo.", "tAo. uAn.", ["tAo.", "tAo. uAn."], ["uAn.", "tAo. uAn. uAn.", "tAo. uAz."]),
        ("tAo. tBo.", "uAo. uBo.", ["tAo. uBo."], ["tAo.", ""]),
        ("t.o.", "u.o.", ["t.o.", "u.o."], [""]),
        ("t.o. t.o.", "tAo. tBo.", ["t.o. tBo."], ["tBo.", "t.o. tAo. tBo."]),
    ],
)
def test_each_row_is_of_one_version_and_none_is_lost_or_doubled(old, new, right, wrong):
    assert [found for found in (*right, *wrong) if is_right(old, new, found)] == right


def test_a_value_that_the_migration_gives_is_right_only_where_the_old_version_writes_none():
    rules = replace(RULES, left_behind=frozenset(((Part("table", "t"), path), "'d'") for path in "xy"))
    assert [is_right("tAo.", "tAon", found, rules) for found in ("tAod", "tAdn")] == [True, False]


def test_what_the_old_version_never_acknowledged_is_still_owed():
    assert [is_right("", "tAn.", "", unfinished=frozenset(each)) for each in ((), (0,))] == [True, False]
