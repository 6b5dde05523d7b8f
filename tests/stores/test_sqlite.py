"""The contract's queries can read every kind of table, and write to none."""

import sqlite3
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.stores.sqlite import SqliteDatabase

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE plain (id); INSERT INTO plain VALUES (1);
CREATE VIRTUAL TABLE five USING fts5(body); INSERT INTO five VALUES ('hello world');
CREATE VIRTUAL TABLE words USING fts5vocab(five, row);
CREATE VIRTUAL TABLE four USING fts4(body); INSERT INTO four VALUES ('hello'); INSERT INTO four VALUES ('world');
CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (7, 0, 1);
"""


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(SCHEMA)
    with closing(SqliteDatabase(tmp_path / "a.db", 5)) as database:
        yield database


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT body FROM five WHERE five MATCH 'hello' ORDER BY rank", "hello world"),
        ("SELECT count(*) FROM words", 2),
        ("SELECT body FROM four WHERE four MATCH 'hello'", "hello"),
        ("SELECT id FROM boxes WHERE low < 1", 7),
        ("SELECT value FROM json_each('[3]')", 3),
        ("SELECT name FROM pragma_table_info('plain')", "id"),
    ],
)
def test_virtual_tables_can_be_read(database, sql, value):
    assert database.read({"q": sql})["q"].rows == [(value,)]
    assert database.damage() == []


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM plain WHERE 0",
        "UPDATE plain SET id = 2 RETURNING id",
        "INSERT INTO five VALUES ('more')",
        "INSERT INTO five (five) VALUES ('rebuild')",
        "DELETE FROM five_content",
        "DELETE FROM boxes",
        "SELECT optimize(four) FROM four",
        "DROP TABLE five",
        "CREATE TEMP TABLE plain (id)",
        "PRAGMA user_version = 3",
        "PRAGMA journal_mode = DELETE",
        "ATTACH '{}/other.db' AS other",
        "VACUUM INTO '{}/other.db'",
    ],
)
def test_no_query_can_write(database, tmp_path, sql):
    with closing(sqlite3.connect(database.path)) as connection:
        before = list(connection.iterdump())
        with pytest.raises(CannotTell, match='the query "q" failed'):
            database.read({"q": sql.format(tmp_path)})
        assert list(connection.iterdump()) == before
    assert not (tmp_path / "other.db").exists()
