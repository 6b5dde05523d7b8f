import subprocess
import sys
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.history.tables import MissingTable
from simmatrix_bdd.stores import make_template
from tests.support.postgres import PASSWORD, databases, execute
from tests.support.projects import Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

AGENT = """
    import asyncio, os
    import nats, psycopg

    async def main():
        print("using", os.environ["DB"])
        db = psycopg.connect(os.environ["DB"])
        bus = await nats.connect(os.environ["BUS"])
        name = os.environ["ME"].rpartition("-")[0]

        async def handle(message):
            db.execute("UPDATE counter SET n = n + 1")
            if os.environ.get("LAZY") != name:
                db.execute("INSERT INTO notes VALUES (gen_random_uuid(), %s)", [name])
            if os.environ.get("HOLD") == name:
                await asyncio.Event().wait()
            db.commit()

        await bus.subscribe(os.environ["ON"], cb=handle)
        await asyncio.Event().wait()
"""
CONTRACT = """
    version: 1
    fleet: ledger
    env: {BUS: "{{ nats_url }}", DB: "{{ db_url }}", ME: "{{ instance }}"}
    signal: {subject: one}
    signals: {other: {subject: two}}
    bus: {quiet: 100ms}
    database:
      server: "{{ env.SERVER }}"
      schema: schema.sql
      queries:
        records: SELECT id, kind AS type FROM notes WHERE kind LIKE '%';
    agents:
      first: {consumes: one, stores: true, python: "agent:main", env: {ON: one}}
      second: {consumes: two, stores: true, python: "agent:main", env: {ON: two}}
"""
SCHEMA = "CREATE TABLE notes (id uuid, kind text); CREATE TABLE counter AS SELECT 100 % 100 AS n; CREATE SEQUENCE s;"


@pytest.fixture
def project(tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("SERVER", postgres_url)
    return Project(tmp_path).write("agent.py", AGENT).write("schema.sql", SCHEMA).write("simmatrix.yaml", CONTRACT)


@pytest.fixture
def database(project):
    with (
        closing(make_template(project.contract, project.contract.stores["main"])) as template,
        closing(template.copy(project.folder)) as copy,
    ):
        yield copy


def test_each_case_has_a_database_of_its_own_and_none_is_left(project, postgres_url, backend):
    contract = project.contract
    for _ in range(2):
        with SimFleet(contract, backend=backend) as fleet:
            assert len(fleet.run().table("records").rows) == 1
            fleet.verify()
            assert len(databases(postgres_url)) == 2
    close_backends()
    assert databases(postgres_url) == set()


def test_a_lost_record_fails_and_the_password_in_the_agents_output_is_hidden(project, monkeypatch):
    monkeypatch.setenv("LAZY", "first")
    with SimFleet(project.contract) as fleet:
        fleet.run()
        with pytest.raises(
            FleetFailure, match=r"(?s)first +1 +0 +missing.*using postgresql://tester:\*\*\*@"
        ) as caught:
            fleet.verify()
    assert PASSWORD not in str(caught.value)


def test_in_process_a_killed_instance_lets_go_of_its_locks(project, monkeypatch):
    monkeypatch.setenv("HOLD", "first")
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        fleet.kill("first")
        fleet.signal("other")
        assert [row["type"] for row in fleet.snapshot.rows("records")] == ["second"]


def test_in_process_an_agent_waits_for_a_lock_until_its_holder_is_killed(project, monkeypatch):
    monkeypatch.setenv("HOLD", "first")
    project.edit("simmatrix.yaml", "quiet: 100ms", "quiet: 100ms, timeout: 2s, watch: 0s")
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        fleet.signal("other")
        assert fleet.snapshot.rows("records") == []
        fleet.kill("first")
        assert [row["type"] for row in fleet.snapshot.rows("records")] == ["second"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM counter",
        "COMMIT",
        "SELECT 1; COMMIT; DELETE FROM counter",
        "WITH gone AS (DELETE FROM counter RETURNING n) SELECT * FROM gone",
        "SELECT nextval('s')",
    ],
)
def test_queries_cannot_write(database, sql):
    with pytest.raises(CannotTell, match=r'the query "q" failed.*can only read'):
        database.read({"q": sql})
    assert database.read({"q": "SELECT n FROM counter"})["q"].rows == [(0,)]


def test_a_missing_table_spoils_no_other_query(database):
    tables = database.read({"a": "SELECT * FROM later", "b": "SELECT ':n 5%' AS text"})
    assert isinstance(tables["a"], MissingTable)
    assert tables["b"].dicts() == [{"text": ":n 5%"}]


def test_damage_is_found(database):
    assert database.damage() == []
    execute(database.url, "INSERT INTO counter VALUES (0)")
    with pytest.raises(Exception, match="duplicate"):
        execute(database.url, "CREATE UNIQUE INDEX CONCURRENTLY once ON counter (n)")
    assert database.damage() == ["the index once is invalid"]


def test_only_what_a_killed_run_created_is_dropped(project, postgres_url):
    theirs = {"shop", "simmatrix_0123456789abcdef_1"}
    for name in theirs:
        execute(postgres_url, f"CREATE DATABASE {name}")
    with closing(make_template(project.contract, project.contract.stores["main"])) as alive:
        script = "import os, simmatrix_bdd as s, simmatrix_bdd.stores as d;"
        script += "c = s.load_contract(); t = d.make_template(c, c.stores['main']); os._exit(0)"
        subprocess.run([sys.executable, "-c", script], cwd=project.folder, check=True)
        (abandoned,) = databases(postgres_url) - theirs - {alive.name}
        while execute(postgres_url, f"SELECT 1 FROM pg_stat_activity WHERE application_name = '{abandoned[:26]}'"):
            pass
        make_template(project.contract, project.contract.stores["main"]).close()
        assert databases(postgres_url) == theirs | {alive.name}
    assert databases(postgres_url) == theirs
    for name in theirs:
        execute(postgres_url, f"DROP DATABASE {name}")


def test_a_driver_or_dbname_in_the_url_does_not_reach_the_agents(project, postgres_url, monkeypatch):
    monkeypatch.setenv("SERVER", postgres_url.replace("postgresql:", "postgres+asyncpg:") + "?dbname=postgres")
    with (
        closing(make_template(project.contract, project.contract.stores["main"])) as template,
        closing(template.copy(project.folder)) as copy,
    ):
        assert execute(copy.url, "SELECT current_database()") == [(copy.name,)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tester:", "stranger:", "password authentication failed"),
        ("/postgres", "/absent", '"absent" does not exist'),
        (":s3", ":a@s3", "escaped"),
        ("postgresql://", "", "wanted postgresql://"),
    ],
)
def test_a_bad_server_is_named_without_its_password(project, postgres_url, monkeypatch, old, new, cause):
    monkeypatch.setenv("SERVER", postgres_url.replace(old, new))
    with pytest.raises(CannotTell, match=cause) as caught:
        make_template(project.contract, project.contract.stores["main"])
    assert PASSWORD not in str(caught.value)


def test_a_bad_schema_or_setup_leaves_nothing_and_prints_no_password(project, postgres_url):
    project.edit("simmatrix.yaml", "schema: schema.sql", 'setup: ["{{ python }}", -c, "exit(\'{{ db_url }}\')"]')
    with pytest.raises(CannotTell, match=r"status 1:\npostgresql://tester:\*\*\*@"):
        make_template(project.contract, project.contract.stores["main"])
    project.write("simmatrix.yaml", CONTRACT).write("schema.sql", "CREATE TABEL notes ()")
    with pytest.raises(CannotTell, match=r'schema.sql cannot be applied: syntax error at or near "TABEL"'):
        make_template(project.contract, project.contract.stores["main"])
    assert databases(postgres_url) == set()
