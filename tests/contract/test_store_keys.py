"""Mistakes in `databases`, and in the placeholders that lead there."""

import pytest

from simmatrix_bdd import ContractError
from tests.support.projects import Project

CONTRACT = """
    version: 1
    fleet: f
    signal: {subject: go}
    agents: {a: {consumes: go, produces: out, python: "a:main"}}
    databases:
      orders: {queries: {totals: SELECT 1}}
      mail-log: {start: [server, "{{ port }}"]}
"""


def problems(folder, text):
    with pytest.raises(ContractError) as caught:
        _ = Project(folder).write("simmatrix.yaml", text).contract
    return [problem.describe("") for problem in caught.value.problems]


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("{file: x.db, server: 'postgresql://h'}", ".server: both file and server are given"),
        ("{kv: x, read: [dump]}", ".read: both kv and read are given"),
        ("{server: 'mysql://h'}", ".server: wanted a URL that starts with postgresql:// (Redis is redis: true"),
        ("{file: ../x.db}", '.file: got "../x.db", wanted a file name under'),
        ("{file: ./Orders.db}", ".file: databases.orders is the same file"),
        ("{schema: none.sql}", '.schema: there is no file "none.sql"'),
        ("{queries: {totals: SELECT 2}}", '.queries.totals: databases.orders has a query "totals" too; only records,'),
        ("{queries: {q: [SELECT 1, SELECT 2]}}", ".queries.q: got a list, wanted one SELECT"),
        ("{kv: carts}", ".kv: a bucket needs bus.jetstream: true"),
        ("{kv: a.b}", '.kv: got "a.b", wanted a bucket\'s name'),
        ("{read: dump, schema: x.sql}", ".schema: a schema is for SQLite and PostgreSQL"),
        ("{read: python dump.py}", '.read: got "python dump.py", wanted a list of arguments'),
        ("{read: [dump, '{{ port }}']}", '.read[1]: unknown placeholder "port"'),
        ("{read: [dump, '{{ db_url }}']}", '.read[1]: "db_url" is of the SQL database under "database"'),
        ("{start: [redis-server]}", ".start: wanted {{ port }} here or in its env"),
        ("{start: [s, '{{ port }}'], queries: {q: SELECT 1}}", ".queries: these run over what read prints"),
        ("{address: 'localhost:6379'}", ".address: address goes with start"),
        ("{shema: x.sql}", '.shema: unknown key "shema"; did you mean "schema"?'),
        ("[x]", ': got ["x"], wanted a mapping'),
    ],
)
def test_a_mistake_in_a_store(tmp_path, store, cause):
    assert problems(tmp_path, f"{CONTRACT}      more: {store}\n")[0].startswith(f":8: databases.more{cause}")


@pytest.mark.parametrize(
    ("placeholder", "cause"),
    [
        ("db", 'the placeholder "db" needs the name of a store'),
        ("db.order.url", 'unknown store "order" in "db.order"; did you mean "orders"?'),
        ("db.orders", '"db.orders" has no value: orders is a SQLite file, so db.orders has url, path, name'),
        ("db.orders.port", '"db.orders.port" has no value'),
        ("db['mail-log'].url | upper", '"db.mail-log.url" has no value: mail-log is a server of which only the port'),
        ("db.mail.port", "a name with '-' or '.' goes in brackets: db['mail-log']"),
        ("db_url", '"db_url" is of the SQL database under "database", and there is none; wanted db.NAME.url'),
    ],
)
def test_a_placeholder_that_has_no_value(tmp_path, placeholder, cause):
    (found,) = problems(tmp_path, f'{CONTRACT}    env: {{X: "{{{{ {placeholder} }}}}"}}\n')
    assert found.startswith(f":8: env.X: {cause}")


@pytest.mark.parametrize("placeholder", ["db[agent].url", "db.orders.path.upper()", "db['mail-log']['port'] + 1"])
def test_members_may_be_computed(tmp_path, placeholder):
    contract = (
        Project(tmp_path).write("simmatrix.yaml", f'{CONTRACT}    env: {{X: "{{{{ {placeholder} }}}}"}}\n').contract
    )
    assert list(contract.stores) == ["orders", "mail-log"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("  totals: {read: dump}", 'databases.totals: databases.orders has a query "totals" too'),
        ("  main: {}\n    database: {}", 'databases.main: "main" is the store under database'),
        ("  r: {start: [s, '{{ port }}'], address: 'r:1'}\n    bus: {address: 'b:1'}", "the port 1 is fixed for"),
    ],
)
def test_names_and_ports_that_clash(tmp_path, more, cause):
    (found,) = problems(tmp_path, f"{CONTRACT}    {more}\n")
    assert found.startswith(":8: ")
    assert cause in found


def test_one_mistake_is_not_echoed_by_what_depends_on_it(tmp_path):
    storing = (
        CONTRACT.replace("produces: out", "stores: true") + '      carts: 7\n    env: {X: "{{ db.carts.name }}"}\n'
    )
    assert problems(tmp_path, storing) == [":8: databases.carts: got 7, wanted a mapping of keys to values"]
    (found,) = problems(tmp_path, storing.replace(": 7", ": {}"))
    assert found == ':5: databases: a, which stores, needs the query "records"'
