import pytest

from simmatrix_bdd.stores.sql_action import action_of

ACTIONS = {
    "INSERT INTO orders (id) VALUES ('from x')": "INSERT orders",
    "insert or replace into Orders values (?)": "INSERT orders",
    '/* a note */ UPDATE ONLY shop."Stock" SET n = $1': "UPDATE Stock",
    "DELETE FROM jobs WHERE id IN (SELECT id FROM done)": "DELETE jobs",
    "SELECT extract(epoch FROM at), a IS DISTINCT FROM b FROM stock JOIN bins USING (id)": "SELECT stock",
    "(SELECT n FROM (SELECT n FROM stock) AS s)": "SELECT stock",
    "WITH due AS (SELECT id FROM jobs FOR UPDATE) UPDATE leases SET n = 1": "UPDATE leases",
    "WITH due AS (SELECT replace(id, 'a', 'b') FROM jobs) SELECT * FROM due": "SELECT jobs",
    "COPY (SELECT n FROM stock) TO STDOUT": "COPY stock",
    "CREATE TABLE IF NOT EXISTS notes (n int)": "CREATE notes",
    "SELECT $$ FROM nowhere $$": "SELECT",
    "COMMIT;": "COMMIT",
    " -- nothing": "",
}


@pytest.mark.parametrize("sql", ACTIONS)
def test_an_action_is_a_verb_and_a_table(sql):
    assert action_of(sql) == ACTIONS[sql]
