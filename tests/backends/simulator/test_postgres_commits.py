"""Only a commit that wrote something is an effect, at which an agent can be made to crash."""

import pytest

from tests.backends.simulator.on_postgres import commits_before_each_message, postgres_probe
from tests.support.postgres import postgres_url  # noqa: F401

ADD = "UPDATE tally SET n = n + 1"
IN_A_TRANSACTION = {
    "SELECT n FROM tally": 0,
    "SELECT n FROM tally FOR UPDATE": 0,
    f"{ADD} WHERE n < 0": 0,
    ADD: 1,
    "SELECT bump()": 1,
    f"SELECT n FROM tally FOR UPDATE | {ADD} | SELECT 1": 1,
    f"{ADD} | ROLLBACK": 0,
    f"{ADD} | SELECT 1 / 0": 0,
    f"{ADD} | COMMIT AND CHAIN | {ADD}": 2,
}
BY_ITSELF = {
    "SELECT n FROM tally": 0,
    "SHOW server_version": 0,
    f"{ADD} WHERE n < 0": 0,
    "UPDATE tally SET n = n / 0": 0,
    ADD: 1,
    "SELECT bump()": 1,
    f"WITH changed AS ({ADD} RETURNING n) SELECT n FROM changed": 1,
    f"BEGIN | {ADD} | {ADD} | COMMIT": 1,
    f"{ADD}; SELECT 1": 1,
}
EACH_SCRIPT = """
    db = driver.connect(URL)
    db.autocommit = {autocommit}
    for script in {scripts}:
        for sql in script.split(" | "):
            with contextlib.suppress(driver.DataError):
                db.cursor().execute(sql)
        db.commit()
        db.commit()
        await say(script)
        await bus.flush()
"""


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize(
    ("autocommit", "expected"), [(False, IN_A_TRANSACTION), (True, BY_ITSELF)], ids=["open", "auto"]
)
def test_the_commits_of_each_kind_of_statement(tmp_path, postgres_url, driver, autocommit, expected):  # noqa: F811
    handle = EACH_SCRIPT.format(autocommit=autocommit, scripts=list(expected))
    project = postgres_probe(tmp_path, postgres_url, handle, top=f"import contextlib, {driver} as driver")
    assert commits_before_each_message(project) == expected


def test_what_sqlalchemy_asks_on_connecting_is_no_commit(tmp_path, postgres_url):  # noqa: F811
    handle = f"""
        engine = create_async_engine(URL.replace("postgresql:", "postgresql+psycopg:"), pool_pre_ping=True)
        for attempt in ("first", "second"):
            async with engine.begin() as db:
                await db.exec_driver_sql("{ADD}")
            await say(attempt)
            await bus.flush()
    """
    project = postgres_probe(
        tmp_path, postgres_url, handle, top="from sqlalchemy.ext.asyncio import create_async_engine"
    )
    assert commits_before_each_message(project) == {"first": 1, "second": 1}


@pytest.mark.parametrize("autocommit", [False, True])
def test_copy_and_many_rows_at_once_commit_once_each(tmp_path, postgres_url, autocommit):  # noqa: F811
    handle = f"""
        db = psycopg.connect(URL, autocommit={autocommit})
        db.cursor().executemany("INSERT INTO tally VALUES (%s)", [[1], [2]])
        db.commit()
        await say("many")
        await bus.flush()
        with db.cursor().copy("COPY tally FROM STDIN") as copy:
            copy.write_row([3])
        db.commit()
        await say("copy")
    """
    project = postgres_probe(tmp_path, postgres_url, handle, top="import psycopg")
    assert commits_before_each_message(project) == {"many": 1, "copy": 1}


def test_sqlalchemy_on_psycopg2_commits_once_from_a_worker_thread(tmp_path, postgres_url):  # noqa: F811
    handle = f"""
        engine = create_engine(URL.replace("postgresql:", "postgresql+psycopg2:"), pool_pre_ping=True)
        def add():
            with engine.begin() as db:
                rows = db.exec_driver_sql("SELECT n FROM tally", execution_options={{"stream_results": True}})
                assert len(rows.all()) == 1
                db.exec_driver_sql("{ADD}")
        for attempt in ("first", "second"):
            await asyncio.to_thread(add)
            await say(attempt)
            await bus.flush()
        pooled = engine.raw_connection()
        with pooled.driver_connection as db:
            db.cursor().copy_expert("COPY tally FROM STDIN", io.StringIO("3"))
        await say("copy")
    """
    project = postgres_probe(tmp_path, postgres_url, handle, top="import io\nfrom sqlalchemy import create_engine")
    assert commits_before_each_message(project) == {"first": 1, "second": 1, "copy": 1}
