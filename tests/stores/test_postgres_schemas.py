"""Schema files and roles as people have them."""

import shutil
import subprocess
from contextlib import closing, contextmanager

import psycopg
import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.contract.keys.stores import MAIN
from simmatrix_bdd.stores import make_template
from tests.support.needs import need
from tests.support.postgres import PASSWORD, databases, execute
from tests.support.projects import Project

CONTRACT = """
    version: 1
    fleet: ledger
    signal: {subject: one}
    database: {server: "{{ env.SERVER }}", schema: schema.sql}
    agents:
      first: {consumes: one, produces: two, python: "agent:main"}
"""
TRICKY = r"""
    CREATE TABLE notes (id serial PRIMARY KEY, "a;b" text DEFAULT E'it\'s; 100%', c$d$ text DEFAULT '\');
    /* a /* nested; */ comment's end; */ -- don't; stop
    CREATE TABLE log (note int);
    CREATE RULE twice AS ON DELETE TO notes DO ALSO (INSERT INTO log VALUES (1); INSERT INTO log VALUES (2));
    CREATE FUNCTION body() RETURNS text LANGUAGE sql AS $f$ SELECT $$;
\restrict kept
$$; $f$;
    CREATE FUNCTION sign_of(n int) RETURNS int BEGIN ATOMIC SELECT 0; SELECT CASE WHEN n > 0 THEN 1 END; END;
    INSERT INTO notes DEFAULT VALUES
"""
CALLS = "SELECT body(), sign_of(5)"
CALLED = [(";\n\\restrict kept\n", 1)]


@pytest.fixture(scope="module")
def plain_url(postgres_url):
    """Of a role that may create databases, and no more."""
    execute(postgres_url, f"CREATE ROLE plain LOGIN CREATEDB PASSWORD '{PASSWORD}'")
    return postgres_url.replace("tester:", "plain:")


@pytest.fixture
def case_with(tmp_path, plain_url, monkeypatch):
    monkeypatch.setenv("SERVER", plain_url)

    @contextmanager
    def case_with(schema):
        (tmp_path / "schema.sql").write_text(schema)
        contract = Project(tmp_path).write("simmatrix.yaml", CONTRACT).contract
        template = make_template(contract, contract.stores[MAIN])
        with closing(template), closing(template.copy(tmp_path)) as copy:
            yield copy

    return case_with


@pytest.fixture
def shop_url(postgres_url):
    execute(postgres_url, "CREATE DATABASE shop OWNER plain")
    yield postgres_url.removesuffix("postgres") + "shop"
    execute(postgres_url, "DROP DATABASE shop")


def test_an_index_can_be_built_concurrently_after_statements_that_hold_semicolons(case_with):
    with case_with(f"{TRICKY}; CREATE INDEX CONCURRENTLY by_note ON log (note); VACUUM") as case:
        assert execute(case.url, "SELECT * FROM notes") == [(1, "it's; 100%", "\\")]
        assert execute(case.url, CALLS) == CALLED
        assert execute(case.url, "SELECT indexname FROM pg_indexes WHERE tablename = 'log'") == [("by_note",)]


@pytest.mark.parametrize(("options", "rows"), [(["--schema-only"], []), ([], [(1, "it's; 100%", "\\")])])
def test_a_dump_is_taken_unedited_though_its_roles_are_not_ours(case_with, plain_url, shop_url, options, rows):
    pg_dump = need(shutil.which("pg_dump"), "pg_dump")
    execute(shop_url, f"{TRICKY}; CREATE ROLE reader; GRANT SELECT ON notes TO reader")
    dump = subprocess.run([pg_dump, *options, shop_url], capture_output=True, text=True, check=True).stdout
    execute(shop_url, "DROP OWNED BY reader; DROP ROLE reader")
    with case_with(dump) as case:
        assert case.read({"q": "SELECT * FROM notes"})["q"].rows == rows
        assert execute(case.url, CALLS) == CALLED
    with pytest.raises(CannotTell, match='type "txet" does not exist'), case_with(dump.replace(" text ", " txet ")):
        pass


def test_a_plain_file_is_one_transaction(case_with):
    ring = "CREATE TABLE ring (id int PRIMARY KEY, next int REFERENCES ring INITIALLY DEFERRED);"
    with case_with(f"{ring} INSERT INTO ring VALUES (1, 2); INSERT INTO ring VALUES (2, 1);") as case:
        assert execute(case.url, "SELECT count(*) FROM ring") == [(2,)]


@pytest.mark.parametrize(
    "alter",
    [
        "ALTER DATABASE shop SET search_path = {}",
        'ALTER ROLE plain IN DATABASE "shop" SET search_path = {}',
        "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = {}', current_database()); END $$",
    ],
)
def test_settings_of_the_database_reach_each_case_and_no_real_database(case_with, shop_url, alter):
    path = '"My, app", public'
    with case_with(f'CREATE SCHEMA "My, app"; CREATE TABLE "My, app".t AS SELECT 7; {alter.format(path)}') as case:
        assert execute(case.url, "SHOW search_path") == [(path,)]
        assert case.read({"q": "SELECT * FROM t"})["q"].rows == [(7,)]
    assert execute(shop_url, "SELECT * FROM pg_db_role_setting") == []


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("SELECT 'a\nb';\n-- c\n\nCREATE TABEL t ();", r'syntax error at or near "TABEL" \(line 5\)'),
        ("CREATE DATABASE other; VACUUM;\n\\connect other\n", r"\\connect is a command of psql.*\(line 2\)"),
        ("CREATE TABLE t ();\nGRANT ALL ON t TO nobody;", r'role "nobody" does not exist \(line 2\)'),
        ("CREATE TABLE t (n int);\nCOPY t FROM stdin;\n1\n", r"the rows of this COPY do not end.*\(line 2\)"),
        ("SELECT 1;\n/* CREATE TABLE t ();", r"this comment does not end \(line 2\)"),
        ("SELECT 'open;", "unterminated quoted string"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_leaves_nothing(case_with, postgres_url, schema, cause):
    with pytest.raises(CannotTell, match=f"schema.sql cannot be applied: {cause}"), case_with(schema):
        pass
    assert databases(postgres_url) == set()


def test_a_database_is_dropped_while_autovacuum_and_an_agent_are_inside(case_with, postgres_url):
    execute(postgres_url, "ALTER SYSTEM SET autovacuum_naptime = 1")
    execute(postgres_url, "SELECT pg_reload_conf()")
    slowly = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    with case_with(f"CREATE TABLE t (n int) WITH ({slowly})") as case:
        agent = psycopg.connect(case.url, autocommit=True)
        agent.execute("INSERT INTO t SELECT generate_series(1, 100000)")
        agent.execute("DELETE FROM t")
        inside = f"SELECT 1 FROM pg_stat_activity WHERE datname = '{case.name}' AND query LIKE 'autovacuum: %public.t'"
        while not execute(postgres_url, inside):
            agent.execute("SELECT 1")  # a session reports what it has changed when it next falls idle
    agent.close()
    assert databases(postgres_url) == set()
