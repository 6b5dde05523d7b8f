"""Every driver runs in-process, and raises its own error for each way in which PostgreSQL can fail."""

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from tests.backends.simulator.on_postgres import AskedOf, postgres_probe
from tests.support.postgres import execute, postgres_url  # noqa: F401
from tests.support.probes import said

TOP = """
import asyncpg, contextlib, psycopg, psycopg2, psycopg_pool, sqlalchemy, threading
from sqlalchemy.ext.asyncio import create_async_engine
ADD, BEGIN = "UPDATE tally SET n = n + 1", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"
"""
BLOCKING = """
    with contextlib.closing({}.connect(URL)) as db:
        db.cursor().execute(BEGIN), db.cursor().execute(ADD), db.commit()
"""
ALCHEMY = """
    with sqlalchemy.create_engine(URL.replace(":", "+{}:", 1), poolclass=sqlalchemy.NullPool).begin() as db:
        db.exec_driver_sql(BEGIN), db.exec_driver_sql(ADD)
"""
ASYNC_ALCHEMY = """
    async with create_async_engine(URL.replace(":", "+{}:", 1), poolclass=sqlalchemy.NullPool).begin() as db:
        await db.exec_driver_sql(BEGIN), await db.exec_driver_sql(ADD)
"""
ASYNC_PSYCOPG = """
    async with await psycopg.AsyncConnection.connect(URL) as db:
        await db.execute(BEGIN), await db.execute(ADD)
"""
ASYNCPG = """
    async with contextlib.AsyncExitStack() as undo:
        db = await asyncpg.connect(URL)
        undo.push_async_callback(db.close)
        await db.execute("BEGIN"), await db.execute(BEGIN), await db.fetch(ADD), await db.execute("COMMIT")
"""
LIBPQ = "OperationalError", "OperationalError", "SerializationFailure"
OF_ASYNCPG = "CannotConnectNowError", "ConnectionDoesNotExistError", "SerializationError"
DRIVERS = {
    "psycopg": (BLOCKING.format("psycopg"), LIBPQ),
    "psycopg2": (BLOCKING.format("psycopg2"), LIBPQ),
    "async psycopg": (ASYNC_PSYCOPG, LIBPQ),
    "asyncpg": (ASYNCPG, OF_ASYNCPG),
    "SQLAlchemy on psycopg": (ALCHEMY.format("psycopg"), LIBPQ),
    "SQLAlchemy on psycopg2": (ALCHEMY.format("psycopg2"), LIBPQ),
    "SQLAlchemy on async psycopg": (ASYNC_ALCHEMY.format("psycopg"), LIBPQ),
    "SQLAlchemy on asyncpg": (ASYNC_ALCHEMY.format("asyncpg"), OF_ASYNCPG),
}
PLAN = [
    ("connection", "is refused"),
    ("statement", "breaks off"),
    ("statement", "meets a conflict"),
    ("commit", "breaks off"),
    ("commit", "meets a conflict"),
    ("commit", "loses its answer"),
]
UNTIL_IT_WORKS = """
    while True:
        try:
            await add()
            return await say("done")
        except Exception as error:
            own = getattr(error, "orig", error)
            await say(type(own.__cause__ if "Adapt" in repr(own) + type(own).__qualname__ else own).__name__)
"""


@pytest.fixture
def probe(tmp_path, postgres_url):  # noqa: F811
    return lambda handle, top="", **keys: postgres_probe(tmp_path, postgres_url, handle, top=TOP + top, **keys)


def run_with(project, *plan):
    """What it said, and the tally."""
    with SimFleet(project.contract) as fleet:
        fleet.deployment.chain.add(rule := AskedOf(*plan))
        words = [message.json() for message in fleet.run().messages]
        assert not rule.plan
        return words, execute(fleet.world.stores.usual.url, "SELECT n FROM tally")[0][0]


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_way_raises_the_drivers_own_error_and_only_a_lost_answer_has_written(probe, driver):
    code, (refused, broken, conflict) = DRIVERS[driver]
    project = probe(UNTIL_IT_WORKS, f"async def add():{code}")
    assert run_with(project, *PLAN) == ([refused, broken, conflict, broken, conflict, broken, "done"], 2)


POOLS = {
    "asyncpg": "pool = await asyncpg.create_pool(URL, min_size=2, max_size=2)\nlend = pool.acquire",
    "psycopg": "pool = psycopg_pool.AsyncConnectionPool(URL, min_size=2, open=False)\n"
    "await pool.open(wait=True)\nlend = pool.connection",
}
FIVE_AT_ONCE = """
async def add():
    with contextlib.suppress(psycopg.OperationalError, asyncpg.PostgresConnectionError):
        async with lend() as db:
            await db.execute(ADD)
            return 1
await say(sum(filter(None, await asyncio.gather(*(add() for _ in range(5))))))
await pool.close()
"""


@pytest.mark.parametrize("pool", POOLS)
def test_a_pool_replaces_a_connection_that_broke_off(probe, pool):
    assert run_with(probe(POOLS[pool] + FIVE_AT_ONCE), ("commit", "breaks off")) == ([4], 4)


def test_threads_take_a_lock_in_the_same_order_in_every_run_and_wait_on_virtual_time(probe):
    handle = """
        turns, began = [], time.monotonic()
        def add(name):
            with pool.connection() as db:
                turns.append([name, db.execute(ADD + " RETURNING n").fetchone()[0], round(time.monotonic() - began)])
                time.sleep(1)
        with psycopg_pool.ConnectionPool(URL, min_size=3) as pool:
            await asyncio.gather(*(asyncio.to_thread(add, name) for name in "abc"))
        await say(turns)
    """
    project = probe(handle)
    assert said(project) == said(project) == [[["a", 1, 0], ["b", 2, 1], ["c", 3, 2]]]


GIVING_UP = {
    "asyncpg": """
        db = await asyncpg.connect(URL)
        with contextlib.suppress(TimeoutError):
            await db.execute(ADD, timeout=3)
        await db.execute("SELECT 1")
    """,
    "psycopg": """
        db = await psycopg.AsyncConnection.connect(URL)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(db.execute(ADD), 3)
        await db.close()
    """,
    "psycopg2": """
        db = psycopg2.connect(URL)
        threading.Timer(3, db.cancel).start()
        with contextlib.suppress(psycopg2.errors.QueryCanceled):
            db.cursor().execute(ADD)
    """,
}


@pytest.mark.parametrize("driver", GIVING_UP)
def test_a_wait_for_a_lock_can_be_cancelled(probe, driver):
    handle = f"""
        began, holder = time.monotonic(), psycopg2.connect(URL)
        holder.cursor().execute(ADD)
        {GIVING_UP[driver]}
        holder.commit()
        await say(round(time.monotonic() - began))
    """
    assert run_with(probe(handle)) == ([3], 1)


def test_threads_that_share_a_connection_of_psycopg2_wait_for_each_other_also_when_the_case_ends(probe):
    handle = """
        holder, shared = psycopg2.connect(URL), psycopg2.connect(URL)
        for pause in (1, 9999):
            holder.cursor().execute(ADD)
            adding = [asyncio.ensure_future(asyncio.to_thread(shared.cursor().execute, ADD)) for _ in range(2)]
            await asyncio.sleep(0.5)
            await say([each.done() for each in adding])
            await asyncio.sleep(pause)
            holder.commit()
            await asyncio.gather(*adding)
            shared.commit()
    """
    with SimFleet(probe(handle, bus={"watch": "0s"}).contract) as fleet:
        fleet.signal()
        assert fleet.wait(lambda: [each.payload for each in fleet.history.published].count(b"[false, false]") == 2, 9)
        assert execute(fleet.world.stores.usual.url, "SELECT n FROM tally") == [(3,)]


def test_a_handler_of_a_signal_runs_once_psycopg2_has_returned(probe):
    handle = """
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
        holder, db = psycopg2.connect(URL), psycopg2.connect(URL)
        holder.cursor().execute(ADD)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGTERM]).start()
        threading.Timer(2, holder.close).start()
        db.cursor().execute(ADD)
        print("returned", flush=True)
        time.sleep(9999)
    """
    with SimFleet(probe(handle).contract) as fleet:
        fleet.deployment.supervised.add("a-1")
        fleet.signal()
        assert (fleet.world.exit_status("a-1"), fleet.world.output("a-1").split()[0]) == (7, "returned")


def test_a_connection_that_a_library_keeps_for_all_is_refused(probe):
    handle = """
        db = vars(psycopg2).setdefault("kept", psycopg2.connect(URL))
        db.cursor().execute("SELECT 1")
    """
    try:
        with pytest.raises(CannotTell, match="a-2 uses a connection to PostgreSQL that is not its own"):
            said(probe(handle, count=2))
    finally:
        vars(pytest.importorskip("psycopg2")).pop("kept").close()


def test_a_statement_that_takes_for_ever_blames_nobody(probe):
    with pytest.raises(CannotTell, match=r"a-1 has kept the store main busy for bus\.timeout"):
        said(probe("psycopg2.connect(URL).cursor().execute('SELECT pg_sleep(60)')", bus={"timeout": "2s"}))
