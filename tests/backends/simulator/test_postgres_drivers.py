"""Whatever the driver, an agent reaches only the case's database, and its queries are seen."""

import socket
from contextlib import suppress

import pytest
from sqlalchemy import make_url

from simmatrix_bdd import CannotTell, SimFleet
from tests.backends.simulator.on_postgres import commits_before_each_message, postgres_probe
from tests.support.postgres import execute, postgres_url  # noqa: F401
from tests.support.probes import probe_project, said

CONNECT = {
    "psycopg": "psycopg.connect({})",
    "async": "await psycopg.AsyncConnection.connect({})",
    "psycopg2": "psycopg2.connect({})",
}
DRIVERS = "import psycopg, psycopg2"
BLOCKING = ["psycopg", "psycopg2"]
MEMBERS = {"HOST": "host", "PORT": "port", "USER": "user", "PASSWORD": "password", "DATABASE": "name"}
LIBPQ_VARIABLES = {f"PG{name}": f"{{{{ db.main.{member} }}}}" for name, member in MEMBERS.items()}


@pytest.fixture(autouse=True)
def decoy(monkeypatch):
    """A port that the run's own PG* variables lead to, and that nobody may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        monkeypatch.setenv("PGHOST", "127.0.0.1")
        monkeypatch.setenv("PGPORT", str(port := listener.getsockname()[1]))
        monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
        yield port
        with suppress(BlockingIOError):
            listener.accept()[0].close()
            pytest.fail("something connected to the decoy")


@pytest.fixture
def server(postgres_url):  # noqa: F811
    return postgres_url


@pytest.mark.parametrize("driver", CONNECT)
@pytest.mark.parametrize("arguments", ["", "host='localhost'", "service='shop'"])
def test_libpq_sees_the_agents_own_variables(tmp_path, server, driver, arguments):
    handle = f"""
        with open(os.environ["PGSERVICEFILE"], "w") as file:
            file.write("[shop]\\napplication_name=till\\n")
        db = {CONNECT[driver].format(arguments)}
        await say(db.info.dbname == os.environ["PGDATABASE"])
    """
    env = LIBPQ_VARIABLES | {"PGSERVICEFILE": "{{ case_dir }}/services"}
    assert said(postgres_probe(tmp_path, server, handle, top=DRIVERS, env=env)) == [True]


OUTSIDE = {
    "port": "URL, port=DECOY",
    "database": "URL, dbname='postgres'",
    "list of hosts": "URL, host='127.0.0.1,127.0.0.1', port=f'{DECOY},{OWN}'",
    "address": "URL, hostaddr='127.0.0.2'",
    "socket folder": "URL, host=os.getcwd()",
    "inherited variables": "dbname=URL.rpartition('/')[2]",
    "service": "service='elsewhere', host='127.0.0.1', dbname=URL.rpartition('/')[2]",
}


@pytest.mark.parametrize("driver", CONNECT)
@pytest.mark.parametrize("way", OUTSIDE)
def test_any_other_database_is_refused_before_its_server_hears_of_it(tmp_path, server, decoy, driver, way):
    own = make_url(server).port
    top = f"{DRIVERS}\nOWN, DECOY = {own}, {decoy}"
    env = {"PGSERVICEFILE": "{{ contract_dir }}/services"} | ({"PGPORT": str(own)} if way == "service" else {})
    project = postgres_probe(tmp_path, server, CONNECT[driver].format(OUTSIDE[way]), top=top, env=env)
    project.write("services", f"[elsewhere]\nport={decoy}\n")
    with pytest.raises(CannotTell, match=r"a-1 connects to .* outside the case: not a store.*@process"):
        said(project)


@pytest.mark.parametrize("connect", [*CONNECT.values(), "psycopg.pq.PGconn.connect({}.encode())"])
def test_a_contract_without_postgres_lets_no_driver_connect(tmp_path, decoy, connect):
    """In a run of its own, where no other contract has had the drivers' substitutes loaded."""
    project = probe_project(tmp_path, connect.format(f"'host=127.0.0.1 port={decoy}'"), top=DRIVERS)
    done = project.generate().behave("--tags=@healthy and @ci", "--stop", env={"PGPORT": str(decoy)})
    assert f"connects to 127.0.0.1:{decoy} through libpq" in done.out


@pytest.mark.parametrize(
    "code",
    [
        "db = psycopg.pq.PGconn.connect(URL.encode()); db.exec_(BUMP.encode()); db.finish()",
        "with psycopg.connect(URL) as db: db.pgconn.exec_(BUMP.encode())",
        "with psycopg2.extensions.connection(URL) as db: db.cursor().execute(BUMP)",
        "db = psycopg2.connect(URL, async_=True); wait(db); (cursor := db.cursor()).execute(BUMP); wait(db)",
    ],
)
def test_a_commit_is_seen_however_libpq_is_used(tmp_path, server, code):
    top = f"{DRIVERS}\nfrom psycopg2.extras import wait_select as wait\nBUMP = 'SELECT bump()'"
    assert commits_before_each_message(postgres_probe(tmp_path, server, f"{code}\nawait say(1)", top=top)) == {1: 1}


SELL = """
    with db, db.cursor(cursor_factory=psycopg2.extras.RealDictCursor) as cursor:
        cursor.execute("SELECT n FROM tally {lock}")
        cursor.execute("UPDATE tally SET n = %s", [cursor.fetchone()["n"] + 1])
    await say(1)
"""


@pytest.mark.parametrize(("lock", "code"), [("FOR UPDATE", 0), ("", 1)], ids=["locked", "lost update"])
def test_a_race_of_psycopg2_is_found(tmp_path, server, lock, code):
    top = "import psycopg2.extras\ndb = psycopg2.connect(URL)"
    agent = {"instances": [2], "queue": True, "survives": ["concurrency"]}
    project = postgres_probe(tmp_path, server, SELL.format(lock=lock), top=top, agent=agent)
    project.edit("probe.py", '"go", cb', '"go", queue="a", cb')
    done = project.generate().behave("--tags=@survives-concurrency")
    assert done.code == code, done.out
    assert ("a does not survive" if code else "1 scenario passed") in done.out


@pytest.mark.parametrize("victim", ["a-1", "a-2"], ids=["holder", "waiter"])
def test_a_killed_instance_of_psycopg2_leaves_nothing_on_the_server(tmp_path, server, victim):
    handle = """
        db = psycopg2.connect(URL)
        await say("began")
        await bus.flush()
        db.cursor().execute("UPDATE tally SET n = n + 1")
        await asyncio.sleep(100)
        db.commit()
        await say("wrote")
    """
    project = postgres_probe(tmp_path, server, handle, top=DRIVERS, count=2, bus={"watch": "0s"})
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        fleet.kill(victim)
        assert fleet.wait(lambda: b'"wrote"' in [message.payload for message in fleet.history.published], 300)
        assert execute(fleet.world.stores.usual.url, "SELECT n FROM tally FOR UPDATE") == [(1,)]


@pytest.mark.parametrize("driver", BLOCKING)
def test_a_connection_that_is_dropped_gives_up_its_locks(tmp_path, server, driver):
    handle = f"""
        for _ in range(2):
            {driver}.connect(URL).cursor().execute("UPDATE tally SET n = n + 1")
        await say("done")
    """
    top = f"{DRIVERS}, warnings\nwarnings.simplefilter('ignore', ResourceWarning)"
    assert said(postgres_probe(tmp_path, server, handle, top=top)) == ["done"]


@pytest.mark.parametrize("driver", BLOCKING)
def test_a_time_limit_of_the_server_blames_nobody(tmp_path, server, driver):
    handle = f"{driver}.connect(URL, options='-c statement_timeout=50').cursor().execute('SELECT pg_sleep(9)')"
    with pytest.raises(CannotTell, match="time limit of PostgreSQL"):
        said(postgres_probe(tmp_path, server, handle, top=DRIVERS))


@pytest.mark.parametrize("driver", BLOCKING)
def test_listening_for_notifications_is_refused(tmp_path, server, driver):
    with pytest.raises(CannotTell, match="a-1 waits for a notification"):
        said(postgres_probe(tmp_path, server, f"{driver}.connect(URL).cursor().execute('LISTEN jobs')", top=DRIVERS))
