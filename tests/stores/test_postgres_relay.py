"""The relay between real clients and a real server: what it shows the rule chain, and what its failures leave."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import asyncpg
import psycopg
import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.real.store_relays import StoreRelays
from simmatrix_bdd.network.authority import Authority
from simmatrix_bdd.network.relay_thread import RelayThread
from simmatrix_bdd.rule_chain import Rule, RuleChain
from simmatrix_bdd.stores import make_template
from simmatrix_bdd.stores.relayed import server_stores
from simmatrix_bdd.stores.server_store import Caller
from tests.backends.simulator.on_postgres import AskedOf, Effects, postgres_probe
from tests.support.postgres import execute, postgres_url  # noqa: F401

ADD, PUT, READ = "UPDATE tally SET n = n + 1", "INSERT INTO tally VALUES (1)", "SELECT n FROM tally"
BREAK, CONFLICT, LOST = "breaks off", "meets a conflict", "loses its answer"
SERIALIZABLE = "BEGIN ISOLATION LEVEL SERIALIZABLE"


@pytest.fixture(scope="module")
def template(tmp_path_factory, postgres_url):  # noqa: F811
    contract = postgres_probe(tmp_path_factory.mktemp("relay"), postgres_url, "pass").contract
    with closing(make_template(contract, contract.stores["main"])) as made:
        yield made


@pytest.fixture
def relay(template, tmp_path):
    chain, problems = RuleChain(SimpleNamespace(remarks=[], mark=lambda *_: None)), []
    with ExitStack() as undo:
        database = undo.enter_context(closing(template.copy(tmp_path)))
        tls = Authority(tmp_path, []).offer([], "a-1", "main")
        caller = Caller("a-1", chain, time.monotonic, tls, [], problems.append)
        thread = undo.enter_context(closing(RelayThread(problems.append)))
        relays = StoreRelays(server_stores({"main": database}, undo), thread, lambda *_: caller)
        url = relays.locations_for("a-1")["main"].url
        yield SimpleNamespace(url=url, direct=database.url, chain=chain, relays=relays, problems=problems)
    assert not problems


def added(relay, rule):
    relay.chain.add(rule)
    return rule


def total(relay):
    """Once no transaction that has written is left."""
    with psycopg.connect(relay.direct) as db:
        db.execute("LOCK tally")
        return db.execute("SELECT sum(n) FROM tally").fetchone()[0]


def run(relay, protocol, script):
    """Statements between bars are sent one by one."""
    with closing(psycopg.connect(relay.url, autocommit=True)) as db:
        for sql in script.split(" | "):
            db.execute(sql, binary=protocol == "extended")  # only the extended protocol has binary results


ASKS = {
    "SET application_name = 'x' | SELECT 1 | SELECT oid FROM pg_catalog.pg_type | BEGIN | ROLLBACK": [],
    f"BEGIN | {READ} | COMMIT": [("statement", "SELECT tally", BREAK)],
    f"BEGIN | {PUT} | {ADD} | COMMIT": [
        ("statement", "INSERT tally", BREAK),
        ("statement", "UPDATE tally", BREAK, CONFLICT),
        ("commit", "INSERT tally", BREAK, LOST),
    ],
    f"BEGIN | {ADD} WHERE n < 0 | COMMIT": [("statement", "UPDATE tally", BREAK, CONFLICT)],
    f"{SERIALIZABLE} | {PUT} | COMMIT | {PUT}": [
        ("statement", "INSERT tally", BREAK, CONFLICT),
        ("commit", "INSERT tally", BREAK, CONFLICT, LOST),
        ("commit", "INSERT tally", BREAK, LOST),
    ],
    "SET default_transaction_isolation = 'serializable' | SELECT bump()": [
        ("commit", "SELECT bump", BREAK, CONFLICT, LOST)
    ],
    "CREATE FUNCTION more() RETURNS void LANGUAGE sql AS 'SELECT bump();' | SELECT more()": [
        ("commit", "CREATE more", BREAK, LOST),
        ("commit", "SELECT more", BREAK, LOST),
    ],
}


@pytest.mark.parametrize("protocol", ["simple", "extended"])
def test_only_the_fleets_own_work_is_asked_and_only_in_ways_that_can_happen(relay, protocol):
    rule, found = added(relay, AskedOf()), {}
    for script in ASKS:
        run(relay, protocol, script)
        connection, *others = rule.asks
        assert (connection.kind, connection.target, connection.ways) == ("connection", "main", ("is refused",))
        found[script] = [(ask.kind, ask.action, *ask.ways) for ask in others]
        rule.asks.clear()
    assert found == ASKS


@pytest.mark.parametrize("protocol", ["simple", "extended"])
@pytest.mark.parametrize(
    ("begin", "kind", "state", "status"),
    [
        ("BEGIN", "statement", "40P01", "INERROR"),
        ("BEGIN ISOLATION LEVEL REPEATABLE READ", "statement", "40001", "INERROR"),
        (SERIALIZABLE, "commit", "40001", "IDLE"),
    ],
)
def test_a_conflict_really_aborts_the_transaction(relay, protocol, begin, kind, state, status):
    added(relay, AskedOf((kind, CONFLICT)))
    with closing(psycopg.connect(relay.url, autocommit=True)) as db:

        def add():
            for sql in (begin, ADD, "COMMIT"):
                db.execute(sql, binary=protocol == "extended")

        with pytest.raises(psycopg.Error) as caught:
            add()
        assert (caught.value.sqlstate, db.info.transaction_status.name) == (state, status)
        db.execute("COMMIT")
        assert total(relay) == 0
        add()
    assert total(relay) == 1


@pytest.mark.parametrize(
    ("script", "skipped", "way", "kept"),
    [
        (f"{ADD}; {ADD}", 0, BREAK, 0),
        (f"{ADD}; {ADD}", 0, LOST, 2),
        (f"BEGIN; {ADD}; COMMIT", 0, BREAK, 0),
        (f"BEGIN; {ADD}; COMMIT; {ADD} /* ; */; SELECT ';'", 1, BREAK, 1),
        (f"{SERIALIZABLE}; {ADD}; COMMIT; {ADD}", 0, CONFLICT, 0),
    ],
)
def test_a_query_of_several_statements_fails_at_that_commit(relay, script, skipped, way, kept):
    added(relay, AskedOf(*[("commit", None)] * skipped, ("commit", way)))
    with pytest.raises(psycopg.OperationalError):
        run(relay, "simple", script)
    assert total(relay) == kept


def many_rows(url):
    with closing(psycopg.connect(url, autocommit=True)) as db:
        db.cursor().executemany("INSERT INTO tally VALUES (%s)", [[1]] * 3)


def pipeline(url):
    with closing(psycopg.connect(url)) as db, db.pipeline():
        for _ in range(3):
            db.execute(PUT, prepare=True)
        db.commit()


def copy(url):
    with closing(psycopg.connect(url, autocommit=True)) as db, db.cursor().copy("COPY tally FROM STDIN") as rows:
        rows.write("3\n" + "0\n" * 100_000)


def with_asyncpg(work):
    async def connected(url):
        db = await asyncpg.connect(url)
        try:
            await work(db)
        finally:
            db.terminate()

    return lambda url: asyncio.run(connected(url))


WRITERS = {
    "executemany": many_rows,
    "pipeline": pipeline,
    "copy": copy,
    "asyncpg executemany": with_asyncpg(lambda db: db.executemany("INSERT INTO tally VALUES ($1)", [[1]] * 3)),
    "asyncpg first row": with_asyncpg(lambda db: db.fetchval("INSERT INTO tally VALUES (1), (2) RETURNING n")),
    "asyncpg copy": with_asyncpg(lambda db: db.copy_records_to_table("tally", records=[[1], [2]])),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_each_way_to_write_has_one_commit_that_can_fail(relay, writer):
    effects = added(relay, Effects())
    WRITERS[writer](relay.url)
    assert (total(relay), effects.kinds) == (3, ["commit"])
    added(relay, AskedOf(("commit", BREAK), ("commit", LOST)))
    for kept, commits in ((3, 1), (6, 2)):
        with pytest.raises((psycopg.OperationalError, asyncpg.ConnectionDoesNotExistError)):
            WRITERS[writer](relay.url)
        assert (total(relay), len(effects.kinds)) == (kept, commits)


def test_copy_in_the_extended_protocol_and_errors_in_a_pipeline_keep_the_relay_in_step(relay):
    effects = added(relay, Effects())
    with closing(psycopg.connect(relay.url, autocommit=True)) as db:
        db.pgconn.exec_params(b"COPY tally FROM STDIN", [])
        db.pgconn.put_copy_data(b"1\n")
        db.pgconn.put_copy_end()
        db.wait(psycopg.generators.execute(db.pgconn))
        with pytest.raises(psycopg.errors.DivisionByZero):
            db.cursor().executemany("INSERT INTO tally VALUES (1 / %s)", [[1], [0], [1]])
        assert len(db.execute("SELECT repeat('x', 300000)").fetchone()[0]) == 300_000
        db.execute(PUT)
    assert (total(relay), effects.kinds) == (2, ["commit"] * 2)


def test_an_instance_that_crashes_at_a_commit_hears_nothing_of_it(relay):
    struck, seen = threading.Event(), []

    class Crash(Rule):
        def allows(self, instance, kind, subject):
            seen.append(total(relay))
            relay.chain.crashed.add(instance)
            struck.set()
            return True

    added(relay, Crash())
    with closing(psycopg.connect(relay.url)) as db:
        db.pgconn.send_query(ADD.encode())
        assert struck.wait(30)
        relay.relays._relay_thread.call(asyncio.sleep(0))  # by now it has passed on all that it will
        db.pgconn.consume_input()
        assert (seen, db.pgconn.is_busy()) == ([1], 1)


def test_a_step_is_held_up_for_as_long_as_the_rule_says(relay):
    steps = []

    class Slow(Rule):
        def delay_before(self, step):
            steps.append(step)
            return 0.2 if step.writes and step.kind == "query" else 0

    added(relay, Slow())
    run(relay, "extended", f"BEGIN | {READ} | {ADD} | COMMIT")
    assert [(step.kind, step.writes, step.detail) for step in steps] == [
        ("query", False, READ),
        ("query", True, ADD),
        ("commit", True, ""),
    ]
    assert steps[2].time - steps[1].time >= 0.2


def test_a_statement_can_be_cancelled(relay):
    with closing(psycopg.connect(relay.url)) as db, ThreadPoolExecutor() as pool:
        sleeping = pool.submit(db.cursor().execute, "SELECT pg_sleep(60)")
        while not execute(relay.direct, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
            assert not sleeping.done()
        db.cancel_safe()
        assert isinstance(sleeping.exception(30), psycopg.errors.QueryCanceled)


def test_what_it_cannot_read_is_passed_on_and_leaves_a_claim_without_a_verdict(relay):
    def connect():
        with pytest.raises(psycopg.OperationalError):  # this server has no TLS
            psycopg.connect(relay.url, sslmode="require", sslnegotiation="direct")

    connect()
    assert not relay.problems
    added(relay, AskedOf())
    connect()
    assert "a-1 has a connection to the store main that is encrypted" in relay.problems.pop()


def test_a_connection_past_the_relay_is_noticed(relay):
    run(relay, "simple", ADD)
    assert not relay.relays.servers["main"].is_bypassed()
    execute(relay.direct, ADD)
    added(relay, AskedOf())

    def keep_checking():
        for _ in range(100_000_000):
            relay.relays.look_for_bypasses(relay.chain)

    with pytest.raises(CannotTell, match="connects to the store main past its relay"):
        keep_checking()
