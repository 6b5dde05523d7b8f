"""Instances that share a store wait for each other's locks, as processes would."""

import pytest

from simmatrix_bdd import SimFleet
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.probes import probe_project
from tests.support.runs import BOTH, said_on

WRITE = "db.execute('INSERT INTO verdicts VALUES (?)', [os.environ['ME']])"


def contending(folder, connect, begin):
    handle = f"""
        db = {connect}
        try:
            {begin}
            {WRITE}
            await asyncio.sleep(0.5)
            db.commit()
            await say("wrote")
        except sqlite3.OperationalError as error:
            await say(str(error))
        """
    return probe_project(folder, handle, count=2)


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize(
    ("options", "begin", "second"),
    [
        ("", "db.execute('BEGIN IMMEDIATE')", "wrote"),
        ("timeout=0.05", "pass", "database is locked"),
        ("timeout=0", "db.execute('PRAGMA busy_timeout = 9000')", "wrote"),
        (
            "",
            "db.execute('BEGIN'); db.execute('SELECT * FROM verdicts').fetchall(); time.sleep(0.2)",
            "database is locked",
        ),
    ],
)
def test_a_second_writer_of_sqlite(tmp_path, backend, options, begin, second):
    project = contending(tmp_path, f"sqlite3.connect(os.environ['DB'], {options})", begin)
    assert sorted(said_on(backend, project)) == sorted(["wrote", second])


@pytest.mark.parametrize(
    "code",
    [
        "with psycopg.connect(URL) as db:\n n = db.execute(ADD).fetchone()[0]\n await asyncio.sleep(9)",
        "async with await psycopg.AsyncConnection.connect(URL) as db:\n"
        " n = (await (await db.execute(ADD)).fetchone())[0]\n await asyncio.sleep(9)",
    ],
    ids=["blocking", "async"],
)
def test_a_second_writer_of_postgres_waits_for_the_row(tmp_path, postgres_url, code):  # noqa: F811
    top = "import psycopg\nURL, ADD = os.environ['URL'], 'UPDATE tally SET n = n + 1 RETURNING n'"
    database = {"server": postgres_url, "schema": "tally.sql"}
    agent = {"env": {"URL": "{{ db_url }}"}}
    project = probe_project(tmp_path, f"{code}\nawait say(n)", top=top, count=2, agent=agent, database=database)
    project.write("tally.sql", "CREATE TABLE tally (n int); INSERT INTO tally VALUES (0);")
    project.edit("simmatrix.yaml", '"DB": "{{ db_path }}",', "")
    with SimFleet(project.contract) as fleet:
        first, second = fleet.run().messages
    assert (first.json(), second.json()) == (1, 2)
    assert 9 <= second.time - first.time < 9.2
