"""SQLite's clock is virtual, and PostgreSQL's real. A fleet that keeps deadlines by the latter is not blamed."""

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.backends.simulator.drivers.store_clock import ClockUse
from tests.backends.simulator.on_postgres import postgres_probe
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.probes import probe_project, said

ADD_AND_LOOK = """
    cursor = driver.connect(URL).cursor()
    cursor.execute({add})
    await asyncio.sleep(0.01)
    cursor.execute("SELECT count(*) FROM tally WHERE due <= {clock}")
    await say(cursor.fetchone()[0])
    cursor.connection.close()
"""
BY_DEFAULT = "'INSERT INTO tally DEFAULT VALUES'"
BY_THE_AGENT = "'INSERT INTO tally VALUES (1, %s)', [datetime.datetime.now()]"


def scheduler(folder, url, driver, add, default="now()", clock="now()"):
    handle, schema = (
        ADD_AND_LOOK.format(add=add, clock=clock),
        f"CREATE TABLE tally (n int, due timestamptz DEFAULT {default})",
    )
    return postgres_probe(folder, url, handle, top=f"import datetime, {driver} as driver", schema=schema)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize(
    ("add", "default"),
    [
        ("\"INSERT INTO tally VALUES (1, now() + interval '1 minute')\"", "NULL"),
        (BY_DEFAULT, "now() + interval '1 minute'"),
        (BY_THE_AGENT, "NULL"),
    ],
    ids=["statement", "default", "agent"],
)
def test_a_failure_beside_a_deadline_by_it_is_no_verdict(tmp_path, postgres_url, driver, add, default):  # noqa: F811
    with pytest.raises(CannotTell, match=r"(?s)deadlines by PostgreSQL's clock.*use @process.*it is wrong"):
        fail(scheduler(tmp_path, postgres_url, driver, add, default))


def fail(project):
    with SimFleet(project.contract) as fleet:
        fleet.run()
        raise FleetFailure("it is wrong")


LEASE = """
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE jobs AS SELECT {until} AS until", {parameters})
    await asyncio.sleep(1.5)
    await say(bool(db.execute("SELECT 1 FROM jobs WHERE until {condition}").fetchone()))
"""


@pytest.mark.parametrize(
    ("until", "parameters", "condition", "holds"),
    [
        ("datetime('now', '+1 second')", "[]", "<= CURRENT_TIMESTAMP", True),
        ("datetime('now', '+3 seconds')", "[]", "<= CURRENT_TIMESTAMP", False),
        ("?", "[time.time()]", "BETWEEN strftime('%s') - 2 AND strftime('%s', 'NOW') - 0", True),
        ("julianday()", "[]", "< julianday('now') - 1.4 / 86400", True),
        ("julianday()", "[]", "< julianday('now') - 1.6 / 86400", False),
        ("CURRENT_DATE", "[]", "= '2026-01-01' AND date('2020-02-28', '+1 day') = '2020-02-29'", True),
    ],
)
def test_sqlite_goes_by_virtual_time(tmp_path, until, parameters, condition, holds):
    handle = LEASE.format(until=until, parameters=parameters, condition=condition)
    assert said(probe_project(tmp_path, handle, top="import sqlite3, time")) == [holds]


def test_sqlite_still_takes_its_date_functions_in_defaults_and_indexes(tmp_path):
    handle = """
        db = sqlite3.connect(":memory:")
        db.execute("CREATE TABLE t (at DEFAULT CURRENT_TIMESTAMP, day AS (date(at)))")
        db.execute("CREATE INDEX by_hour ON t (strftime('%H', at))")
        db.execute("INSERT INTO t DEFAULT VALUES")
        await say(db.execute("SELECT day, date(NULL), strftime() FROM t").fetchone())
    """
    assert said(probe_project(tmp_path, handle, top="import sqlite3")) == [["2026-01-01", None, None]]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize(("add", "clock"), [(BY_DEFAULT, "now()"), (BY_THE_AGENT, "'infinity'")])
def test_stamps_by_either_clock_run(tmp_path, postgres_url, driver, add, clock):  # noqa: F811
    assert said(scheduler(tmp_path, postgres_url, driver, add, clock=clock)) == [1]


@pytest.mark.parametrize(
    ("sql", "decides"),
    [
        ("SELECT 1 FROM jobs WHERE leased < CURRENT_TIMESTAMP - interval '1 min'", True),
        ("SELECT 1 FROM jobs WHERE now() - leased > $1", True),
        ("SELECT 1 FROM jobs WHERE leased <= (now() at time zone 'utc') - $1", True),
        ("SELECT 1 FROM jobs WHERE leased BETWEEN now() - $1 AND now()", True),
        ("UPDATE jobs SET done = now() WHERE tries < 3", False),
        ("UPDATE jobs SET expires = now() + $1, done = now() WHERE tries < 3", False),
        ("UPDATE jobs SET expires = now() + $1 WHERE tries < 3", False),
        ("SELECT 1 FROM jobs WHERE due <= now() -- soon", False),
    ],
)
def test_which_statements_let_it_decide(sql, decides):
    use = ClockUse("")
    use.note(sql)
    assert use.decides == decides
