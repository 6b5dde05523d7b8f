"""`upgrades` with a store that Alembic migrates."""

import pytest

from tests.fleets.posts import CONTRACT, SAFE, commit, post, revision, upgrades, with_alembic

pytestmark = pytest.mark.slow
USES_ADDRESS = ("mailer.py", "(parcel, email,", "(parcel, address,")
WRITES_BOTH = ("mailer.py", "(parcel, email, euros) VALUES (:id,", "(parcel, address, email, euros) VALUES (:id, :to,")
ADD = "op.add_column('letters', sa.Column('address', sa.Text))"
OLD_FAILS = "No order is safe: the fleet does not survive a start of the previous version on the migrated stores."
MIGRATIONS = {
    "renames a column": (OLD_FAILS, ["op.alter_column('letters', 'email', new_column_name='address')"], USES_ADDRESS),
    "drops a column": (OLD_FAILS, [ADD, "op.drop_column('letters', 'email')"], USES_ADDRESS),
    "empties a table": ("does not survive a migration between two signals", ["op.execute('DELETE FROM sacks')"]),
    "expands first": (
        SAFE,
        [
            ADD,
            "op.execute(\"UPDATE letters SET address = 'unknown'\")",
            "op.add_column('tariffs', sa.Column('zone', sa.Text, server_default='home'))",
        ],
        WRITES_BOTH,
    ),
}


def migrated(folder, name, server=""):
    advice, lines, *edits = MIGRATIONS[name]
    project = commit(with_alembic(post(folder), server))
    return commit(revision(project, 2, *lines), *edits), advice


@pytest.mark.parametrize("name", MIGRATIONS)
def test_on_sqlite(tmp_path, name):
    project, advice = migrated(tmp_path, name)
    done = upgrades(project)
    assert (done.code, advice in done.out) == (advice != SAFE, True), done.out


@pytest.mark.parametrize("name", ["renames a column", "drops a column", "expands first"])
def test_on_postgres(tmp_path, postgres_url, name):
    project, advice = migrated(tmp_path, name, postgres_url)
    done = upgrades(project)
    assert (done.code, advice in done.out) == (advice != SAFE, True), done.out


def test_a_migration_that_fails_on_rows_is_red_and_a_query_may_name_a_new_column(tmp_path, postgres_url):
    project = commit(with_alembic(post(tmp_path), postgres_url))
    revision(project, 2, ADD, "op.execute('SELECT 1 / (1 - count(*)) FROM letters')")
    query = (CONTRACT, "database: {", "database: {queries: {sent: SELECT address FROM letters}, ")
    done = upgrades(commit(project, WRITES_BOTH, query))
    assert "The new setup fails on a store that the previous version has made." in done.out, done.out


def test_a_setup_that_has_not_changed_is_not_run_again(tmp_path):
    script = "import os, sqlite3, uuid\ndb = sqlite3.connect(os.environ['DB'][10:])\n"
    script += "db.executescript(open('post.sql').read() + f\";INSERT INTO tariffs VALUES ('{uuid.uuid4()}', 1)\")\n"
    project = (
        post(tmp_path).write("make.py", script).edit(CONTRACT, "schema: post.sql", 'setup: ["{{ python }}", make.py]')
    )
    done = upgrades(commit(commit(project), ("mailer.py", 'news["email"]', 'news.get("email")')))
    assert (done.code, SAFE in done.out) == (0, True), done.out
