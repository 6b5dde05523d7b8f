"""Promises compute with decimals exactly, and with everything else as SQLite does."""

import json
from contextlib import closing
from decimal import Decimal

import pytest

from simmatrix_bdd.checks.counts import as_stored
from simmatrix_bdd.history.tables import Table
from simmatrix_bdd.stores.exact.rewrite import exact_sql
from simmatrix_bdd.stores.scratch import Scratch
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.projects import Project

BIG = "123456789012345678.91"
FINE = "0.123456789012345678901"
LINES = Table(("n", "x"), [(n, Decimal(x)) for n, x in enumerate(["0.10", "0.20", "7.00"], 1)])
LARGE = Table(
    ("x",), [(Decimal(x),) for x in (BIG, "99999999999999999.99", "-" + BIG, "5.00", "123456789012345678.92")]
)
PAYLOADS = Table(("payload",), [(f'{{"price": 1.10, "text": "1.10", "big": {BIG}, "lines": [0.1, 0.2]}}',)])


def broken(sql, **tables):
    with closing(Scratch(tables)) as scratch:
        return scratch.broken_rows(sql, 5, 100)


@pytest.mark.parametrize(
    ("expression", "right"),
    [
        ("3 * 1.10", "3.30"),
        ("0.1 + 0.2 * 2 - -0.1", "0.60"),
        ("(SELECT x / 2 FROM lines WHERE n = 3)", "3.50"),
        ("10.00 / 3 * 3", "10.00"),
        ("10.00 / 3", "3.3333333333333333"),
        ("1.17 % 0.05", "0.02"),
        ("(SELECT sum(x) FROM lines WHERE n < 3)", "0.30"),
        ("(SELECT total(x) + total(x) FILTER (WHERE n > 9) FROM lines)", "7.30"),
        ("(SELECT avg(x) FROM lines WHERE n < 3)", "0.15"),
        ("(SELECT sum(x) OVER (ORDER BY n) FROM lines LIMIT 1 OFFSET 1)", "0.30"),
        ("round(1.005 * 1, 2)", "1.01"),
        (f"abs(-{BIG})", BIG),
        (f"round({FINE} * 3, 20)", "0.37037036703703703670"),
        ("(SELECT sum(x) FROM large)", "223456789012345683.91"),
        ("(SELECT max(x) FROM large)", "123456789012345678.92"),
        ("(SELECT min(x) FROM large)", "-" + BIG),
        (f"min({BIG}, 1e20)", BIG),
        ("(SELECT x FROM large ORDER BY x DESC LIMIT 1 OFFSET 1)", BIG),
        ("(SELECT x * 1 AS y FROM large ORDER BY 1 LIMIT 1)", "-" + BIG),
        (f"(SELECT x FROM large WHERE x BETWEEN 6 AND {BIG} - 0.01)", "99999999999999999.99"),
        ("(SELECT x FROM large WHERE x < 0)", "-" + BIG),
        ("(SELECT abs(x) FROM large GROUP BY abs(x) HAVING count(*) = 2)", BIG),
        ("(SELECT a.x FROM large a JOIN large b ON a.x + 0.01 = b.x)", BIG),
        ("CASE WHEN 0.1 + 0.2 IN (0.3, 1) THEN 1.1 ELSE 0 END * 3", "3.30"),
        ("(SELECT 3 * json_extract(payload, '$.price') FROM signals)", "3.30"),
        ("(SELECT 3 * CAST(payload ->> 'text' AS NUMERIC) FROM signals)", "3.30"),
        ("(SELECT json_extract(payload, '$.big') FROM signals)", BIG),
        ("(SELECT payload ->> '$.big' FROM signals)", BIG),
        ("(SELECT sum(value) FROM signals, json_each(payload, '$.lines'))", "0.30"),
    ],
)
def test_the_right_amount_passes_and_one_that_is_off_in_its_last_digit_does_not(expression, right):
    wrong = right[:-1] + str(int(right[-1]) + 1 if right[-1] != "9" else 8)
    amounts = Table(("name", "amount"), [("right", Decimal(right)), ("wrong", Decimal(wrong))])
    sql = f"SELECT name FROM amounts WHERE amount IS NOT {expression}"
    assert broken(sql, amounts=amounts, lines=LINES, large=LARGE, signals=PAYLOADS).rows == [("wrong",)]


@pytest.mark.parametrize(("total", "is_kept"), [(1.1 * 3, True), (3.3, True), (3.31, False)])
def test_a_fleet_may_compute_in_floats(total, is_kept):
    stored = broken("SELECT * FROM t WHERE b != 3 * a", t=Table(("a", "b"), [(1.1, total)]))
    sent = broken("SELECT * FROM t WHERE p ->> 1 != 3 * (p ->> 0)", t=Table(("p",), [(f"[1.1, {total}]",)]))
    assert (not stored.rows, not sent.rows) == (is_kept, is_kept)


def test_floats_excuse_no_cent_that_they_cannot_see():
    beside_a_float = Table(("a", "f"), [(Decimal(BIG), 0.5)])
    assert broken("SELECT * FROM t WHERE a + 0.01 != a + 0", t=beside_a_float).rows
    payload = Table(("p",), [(f"[{BIG}, 123456789012345678.92]",)])
    assert broken("SELECT * FROM t WHERE p ->> 0 != p ->> 1", t=payload).rows


@pytest.mark.parametrize("by_keys", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT t.*, n*2, -n, 7 / n, -7 % n, n / 0, n + NULL, '3 apples' * n, n || 1 + 1, ~n & 6 + 1 FROM t",
        "SELECT end - offset AS d, offset + 1 e, CASE end WHEN 5 THEN -end ELSE end END + 1 FROM t LIMIT -1 OFFSET +1",
        "SELECT count(*), sum(DISTINCT n), total(n) FILTER (WHERE n > 9), sum(NULL), min(s), max(n, 2) FROM t",
        "SELECT n, max(end) FROM t -- a + b\n WHERE s NOT LIKE '%+%' AND n NOT IN (-1, 2 * 2) /* - */;",
        "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 3) SELECT * FROM c ORDER BY i DESC",
        "SELECT sum(n) OVER (ORDER BY n ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING), avg(n) OVER w FROM t WINDOW w AS ()",
        "SELECT sum(n) OVER (PARTITION BY n % 2 ORDER BY n RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t",
        "SELECT `sum(n)` + 1 FROM (SELECT sum(n) FROM t) WHERE NOT EXISTS (SELECT 1, 2 FROM t WHERE (n, n) > (5, 5))",
        "SELECT s FROM t WHERE s COLLATE NOCASE < 'B' AND n NOT BETWEEN 5 AND 6 ORDER BY s COLLATE NOCASE, -n",
        "SELECT json_array(json_extract('{\"a\": [1]}', '$.a')), x'41', 0x10 + 1, CAST(n AS TEXT) FROM t",
        "SELECT n + 1 FROM t UNION SELECT DISTINCT n * 2 FROM t GROUP BY n * 2 ORDER BY 1",
        "SELECT n IN (1, 2) + 1, n NOTNULL, n IS NOT 1 + 1, n IS DISTINCT FROM 1 FROM t",
    ],
)
def test_a_query_without_fractions_gives_what_sqlite_gives(sql, by_keys):
    table = Table(("n", "s", "end", "offset"), [(1, "a", 5, 2), (2, "B", 7, 3), (3, "", 6, None)])
    with closing(Scratch({"t": table})) as scratch:
        expected = scratch.select(sql, 5, 100)
        assert expected.rows
        assert scratch.select(exact_sql(sql, by_keys=by_keys), 5, 100).rows == expected.rows


def test_a_failure_names_its_columns_as_they_were_written():
    assert broken("SELECT n, x*3, sum(x) AS s FROM lines", lines=LINES).columns == ("n", "x*3", "s")


def test_a_step_may_spell_a_decimal_with_fewer_zeros_but_no_other_digits():
    stored = [Decimal("3.30"), Decimal("1E-8"), "4.50"]
    assert [as_stored(text, stored) for text in ("3.3", "3.31", "1e-8", "4.5", "x")] == [
        *("3.30", "3.31", "0.00000001", "4.5", "x")
    ]


TILL = """
import os, nats, psycopg

async def main():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("sale")).messages:
        with psycopg.connect(os.environ["DB"]) as db:
            db.execute("INSERT INTO sales VALUES ('s', 3 * (%s::jsonb ->> 'price')::numeric)", [message.data.decode()])
"""
SALES = """
  Scenario: right
    When one signal is sent
    Then the promise "Three at that price" is kept
    And the query "sales" returns
      | amount |
      | 3.3    |
  Scenario: a cent more
    When one signal is sent
    Then the promise "A cent more" is kept
  Scenario: a cent less
    When one signal is sent
    Then the query "sales" returns
      | amount |
      | 3.29   |
"""


def test_a_numeric_of_postgres_is_exact(tmp_path, postgres_url):  # noqa: F811
    sql = "SELECT amount FROM sales, signals WHERE amount IS NOT 3 * json_extract(payload, '$.price')"
    queries = {"records": "SELECT id, 'till' AS type FROM sales", "sales": "SELECT amount FROM sales"}
    contract = {
        "version": 1,
        "fleet": "shop",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_url }}"},
        "signal": {"subject": "sale", "payload": {"price": 1.10}},
        "database": {"server": postgres_url, "schema": "shop.sql", "queries": queries},
        "promises": {"always": {"Three at that price": sql, "A cent more": f"{sql} + 0.01"}},
        "agents": {"till": {"consumes": "sale", "stores": True, "python": "till:main"}},
    }
    project = Project(tmp_path).write("simmatrix.yaml", json.dumps(contract)).write("till.py", TILL)
    project.write("shop.sql", "CREATE TABLE sales (id text, amount numeric(20, 2))").feature(SALES)
    out = project.behave().out
    assert "1 scenario passed, 2 failed" in out
    assert 'The promise "A cent more" is broken' in out and "3.29" in out
