import sqlite3
import sys
from contextlib import closing

import psycopg
import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.stores.columns import has_column
from tests.support.postgres import execute, private_server
from tests.support.projects import Project

SCHEMA = "CREATE TABLE jobs (id TEXT, root TEXT, parent TEXT); CREATE TABLE other (id TEXT);"
SERVER = {"server": "{{ env.NO_SUCH_SERVER }}"}
AGENTS = {"a": {"consumes": "go", "stores": True}}

EVERYWHERE = {
    "SELECT id, root FROM jobs": True,
    "SELECT ROOT FROM jobs;  -- done": True,
    'SELECT id AS "Root" FROM jobs': True,
    "SELECT t.root FROM jobs t": True,
    "SELECT DISTINCT id root FROM jobs": True,
    "SELECT (root) FROM jobs": True,
    "SELECT CAST(id AS TEXT) AS root FROM jobs": True,
    "SELECT id, /* FROM, */ root -- , x\nFROM jobs": True,
    "SELECT id IS DISTINCT FROM parent, root FROM jobs": True,
    "SELECT root FROM jobs UNION ALL SELECT id FROM other": True,
    "WITH j AS (SELECT id FROM jobs) SELECT id AS root FROM j": True,
    "WITH j AS (SELECT root FROM jobs), k AS (SELECT * FROM j) SELECT * FROM k": True,
    "WITH j(root) AS (SELECT id FROM jobs) SELECT j.* FROM j, other": True,
    "WITH j AS (SELECT root FROM jobs) SELECT * FROM j UNION SELECT id FROM other": True,
    "SELECT * FROM other JOIN (SELECT root FROM jobs) AS j ON true": True,
    "SELECT *, id AS root FROM other": True,
    "SELECT id FROM jobs WHERE root = 'x' ORDER BY root": False,
    "SELECT root AS origin FROM jobs": False,
    "SELECT id || root FROM jobs": False,
    "SELECT max(root), 'root' FROM jobs": False,
    "SELECT id /* , root */ -- , root\nFROM jobs": False,
    "SELECT id FROM other UNION SELECT root FROM jobs": False,
    "WITH j AS (SELECT id, root FROM jobs) SELECT id FROM j": False,
    "WITH j(origin) AS (SELECT root FROM jobs) SELECT * FROM j": False,
    "SELECT j.* FROM (SELECT id FROM jobs) j, jobs": False,
    "SELECT count(*), (SELECT count(*) FROM other) FROM jobs": False,
}
SQLITE = EVERYWHERE | {
    "SELECT `root` FROM jobs": True,
    "SELECT [root] FROM jobs": True,
    "SELECT id AS 'root' FROM jobs": True,
    "SELECT CAST(root AS TEXT) FROM jobs": False,
    "SELECT id ->> 'root' FROM jobs": False,
}
POSTGRES = EVERYWHERE | {
    "SELECT root::text FROM jobs": True,
    "SELECT CAST(jobs.root AS varchar(9)) FROM jobs": True,
    "SELECT DISTINCT ON (id) root FROM jobs": True,
    "SELECT (SELECT root FROM jobs LIMIT 1)": True,
    "SELECT CASE WHEN false THEN id ELSE root END FROM jobs": True,
    "(SELECT root FROM jobs) UNION (SELECT id FROM other)": True,
    "SELECT * FROM jobs AS j(root)": True,
    "SELECT id::jsonb ->> 'root', $$, root$$ FROM jobs": False,
}


def contract(folder, sql, **database):
    project = Project.toy(folder, AGENTS, database=database | {"queries": {"records": sql}})
    return project.write("schema.sql", SCHEMA).contract


@pytest.mark.parametrize(("sql", "found"), SQLITE.items())
def test_sqlite_with_and_without_a_schema_file(tmp_path, sql, found):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        assert ("root" in [name.lower() for name, *_ in connection.execute(sql).description]) is found
    assert has_column(contract(tmp_path, sql, schema="schema.sql"), "records", "root") is found
    assert has_column(contract(tmp_path, sql), "records", "ROOT") is found


@pytest.mark.parametrize(("sql", "found"), POSTGRES.items())
def test_postgresql_without_a_server(tmp_path, sql, found):
    assert has_column(contract(tmp_path, sql, **SERVER), "records", "root") is found


def test_a_real_postgresql_names_the_columns_so():
    with private_server() as url:
        execute(url, SCHEMA)
        with psycopg.connect(url) as connection:
            names = {sql: [column.name.lower() for column in connection.execute(sql).description] for sql in POSTGRES}
    assert {sql: "root" in names[sql] for sql in POSTGRES} == POSTGRES


def test_a_star_is_read_from_the_schema_file(tmp_path):
    assert has_column(contract(tmp_path, "SELECT * FROM jobs", schema="schema.sql"), "records", "root")
    assert has_column(contract(tmp_path, "SELECT * FROM jobs", schema="schema.sql", setup="true"), "records", "root")
    for setup in ([], ["true"]):
        assert not has_column(
            contract(tmp_path, "SELECT * FROM other", schema="schema.sql", setup=setup), "records", "root"
        )


@pytest.mark.parametrize(
    ("sql", "database", "said"),
    [
        ("SELECT * FROM jobs", {}, "list its columns by name"),
        ("SELECT id, j.* FROM jobs j", SERVER, "list its columns by name"),
        ("SELECT (j).* FROM jobs j", SERVER, "list its columns by name"),
        ("WITH j AS (SELECT * FROM jobs) SELECT * FROM j", SERVER, "list its columns by name"),
        ("SELECT * FROM made_by_an_agent", {"schema": "schema.sql"}, "list its columns by name"),
        ("SELECT id, (root FROM jobs", {"schema": "schema.sql"}, "cannot be read"),
        ("SELECT 'root FROM jobs", SERVER, "cannot be read"),
        ("SELECT id FROM jobs; SELECT root FROM jobs", {}, "wanted one SELECT"),
        ("DELETE FROM jobs", {"schema": "schema.sql"}, "wanted one SELECT"),
    ],
)
def test_what_cannot_be_told_is_an_error(tmp_path, sql, database, said):
    with pytest.raises(CannotTell, match=f'the query "records" .*{said}'):
        has_column(contract(tmp_path, sql, **database), "records", "root")


def test_an_endless_query_is_not_waited_for(tmp_path):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS root FROM n"
    assert has_column(contract(tmp_path, sql), "records", "root")


def test_the_parser_is_not_imported_where_sqlite_can_tell(tmp_path):
    project = Project.toy(tmp_path, AGENTS)
    done = project.run(sys.executable, "-X", "importtime", "-m", "simmatrix_bdd", "generate")
    assert (done.code, "stores.columns" in done.out, "sqlglot" in done.out) == (0, True, False)


def test_a_broken_chain_is_found_behind_quoted_names(tmp_path):
    project = Project.toy(tmp_path, AGENTS)
    project.edit("simmatrix.yaml", "root, parent FROM", "`root`, [parent] FROM").generate()
    assert project.behave("--tags=@healthy").code == 0
    orphan = "CREATE TRIGGER orphan AFTER INSERT ON notes BEGIN UPDATE notes SET parent = 'nobody'; END;"
    done = project.write("toy.sql", project.read("toy.sql") + orphan).behave("--tags=@healthy")
    assert done.code == 1
    assert "traces back to its signal ... failed" in done.out
