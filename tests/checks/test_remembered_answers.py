"""Answers are remembered from case to case. One that would be another now must not be."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.checks.promises import BrokenPromise, promise_kept
from simmatrix_bdd.history.tables import Table
from tests.support.probes import probe_project

PROMISES = {
    "All are whole": "SELECT * FROM records WHERE typeof(id) != 'integer'",
    "None is overdue": "SELECT * FROM records WHERE id < unixepoch('now')",
}


@pytest.fixture
def fleet(tmp_path):
    with SimFleet(probe_project(tmp_path, promises={"always": PROMISES}).contract) as fleet:
        fleet.signal()
        yield fleet


def holding(fleet, value, time=0):
    return replace(fleet.snapshot, tables={"records": Table(("id",), [(value,)])}, time=time)


@pytest.mark.parametrize("other", [1.5, "1"])
def test_a_promise_that_was_kept_is_broken_by_other_rows(fleet, other):
    promise_kept(holding(fleet, 1), "All are whole")
    with pytest.raises(BrokenPromise):
        promise_kept(holding(fleet, other), "All are whole")


def test_a_promise_that_reads_the_clock_is_broken_by_the_same_rows_later(fleet):
    promise_kept(holding(fleet, 100, time=50), "None is overdue")
    with pytest.raises(BrokenPromise):
        promise_kept(holding(fleet, 100, time=150), "None is overdue")


def test_a_row_and_a_table_that_come_between_two_reads_are_seen(fleet):
    deployment = fleet.deployment
    tables = len(deployment.contents())
    assert deployment.read()["entities"].rows == []
    with closing(sqlite3.connect(fleet.world.stores.usual.path)) as db:
        db.executescript("CREATE TABLE further (id); INSERT INTO verdicts (uid) VALUES ('new')")
    assert deployment.read()["entities"].rows == [("new",)]
    assert len(deployment.contents()) == tables + 1
