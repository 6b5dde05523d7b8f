"""A private PostgreSQL server on a free loopback port. Import `postgres_url` into a test module to use it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from simmatrix_bdd.network.certificates import issue
from tests.support.needs import need

PASSWORD = "s3cret-w0rd"


@contextmanager
def private_server(*, is_strict=False):
    """Yields the URL of its superuser. PostgreSQL refuses to run as root, so root runs it as nobody.

    A strict one takes only TLS with SCRAM, or its Unix socket. That is in the folder of the URL's `sslrootcert`.
    """
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs = Path(need(initdb, "PostgreSQL's initdb")).parent
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="simmatrix-postgres-") as folder, socket.socket() as free:

        def run(program, *arguments):
            done = subprocess.run(
                [programs / program, "-D", "data", *arguments], cwd=folder, user=user, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-U", "tester", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale", "-E", "UTF8")
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c full_page_writes=off"
        query = ""
        if is_strict:
            _make_strict(Path(folder), user)
            options += f" -k {folder} -c ssl=on -c ssl_key_file=server.crt"
            query = f"?sslrootcert={folder}/root.crt"
        run("pg_ctl", "--wait", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres{query}"
        finally:
            run("pg_ctl", "--wait", "-m", "immediate", "stop")


def _make_strict(folder, user):
    authority, server = issue(["127.0.0.1"])
    (folder / "root.crt").write_bytes(authority)
    (folder / "data/pg_hba.conf").write_text(
        "local all all scram-sha-256\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
    )
    (own := folder / "data/server.crt").write_bytes(server)
    own.chmod(0o600)
    if user:
        shutil.chown(own, user)


@pytest.fixture(scope="module")
def postgres_url():
    with private_server() as url:
        yield url


def execute(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def databases(url):
    """Those that the server did not come with."""
    return {name for (name,) in execute(url, "SELECT datname FROM pg_database")} - {
        "postgres",
        "template0",
        "template1",
    }
