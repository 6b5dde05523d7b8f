"""The catalogue in benchmarks/value_defects.py keeps up with the fleets that it edits."""

import sqlite3
from collections import Counter
from contextlib import closing
from typing import get_args

import pytest

from benchmarks.value_defects import DEFECTS, Kind, copy_fleet


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.name)
def test_every_edit_applies_and_compiles(defect, tmp_path):
    copy = copy_fleet(defect.fleet, tmp_path, defect.edits)
    for file, old, new in defect.edits:
        assert old != new
        text = (copy / file).read_text()
        if file.endswith(".py"):
            compile(text, file, "exec")
        else:
            assert file.endswith(".sql")
            with closing(sqlite3.connect(":memory:")) as db:
                db.executescript(text)


def test_names_are_unique_and_every_kind_has_several_defects():
    assert len({defect.name for defect in DEFECTS}) == len(DEFECTS)
    kinds = Counter(defect.kind for defect in DEFECTS)
    assert all(kinds[kind] >= 3 for kind in get_args(Kind))
