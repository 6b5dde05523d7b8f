"""A server that insists on TLS and SCRAM, or that is reached by its Unix socket. The relay sees commits all the same."""

from pathlib import Path

import pytest
from sqlalchemy import make_url

from simmatrix_bdd import SimFleet
from tests.backends.simulator.on_postgres import Effects, postgres_probe
from tests.support.postgres import private_server

pytestmark = [pytest.mark.external, pytest.mark.usefixtures("fresh_backends")]
BY_EACH_DRIVER = """
    for connect in (psycopg.connect, psycopg2.connect):
        with connect(URL, **OWN) as db:
            db.cursor().execute("SELECT bump()")
        db.close()
    db = await asyncpg.connect(URL)
    await db.execute("SELECT bump()")
    await say(await db.fetchval("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))
    await db.close()
    try:
        psycopg2.connect(URL, password="wrong")
    except psycopg2.OperationalError as error:
        print(error, flush=True)
"""


@pytest.fixture(scope="module")
def strict_url():
    with private_server(is_strict=True) as url:
        yield url


@pytest.mark.parametrize(
    ("options", "own", "is_encrypted"),
    [
        ("", {"sslmode": "require"}, True),
        ("&sslmode=verify-full&channel_binding=require", {}, True),
        ("&sslmode=require&host={folder}", {}, False),
    ],
    ids=["required by the code", "required by the URL", "Unix socket"],
)
def test_every_driver_logs_in_and_its_commit_is_seen(tmp_path, strict_url, backend, options, own, is_encrypted):
    url = strict_url + options.format(folder=Path(make_url(strict_url).query["sslrootcert"]).parent)
    project = postgres_probe(tmp_path, url, BY_EACH_DRIVER, top=f"import asyncpg, psycopg, psycopg2\nOWN = {own}")
    with SimFleet(project.contract, backend=backend) as fleet:
        fleet.deployment.chain.add(effects := Effects())
        assert [message.json() for message in fleet.run().messages] == [is_encrypted]
        assert effects.kinds.count("commit") == 3
        assert fleet.wait(lambda: "password authentication failed" in fleet.world.output("a-1"), 30)
        assert not fleet.history.doubts
