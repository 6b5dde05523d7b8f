"""Promises, through the real commands: each kind holds for a correct fleet, and fails with its rows."""

import shutil

import pytest

from tests.fleets.tollroads import results
from tests.support.projects import TOY, Project
from tests.support.rig import need_backend

HEALTHY = ("run", "--tags", "@ci and @healthy")


@pytest.fixture
def stall(tmp_path):
    shutil.copytree(TOY / "stall", tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def with_bug(project, bug):
    return project.edit("simmatrix.yaml", "BUG: none", f"BUG: {bug}").generate()


def promising(project, sql):
    return project.edit("simmatrix.yaml", "  always:\n", f"  always:\n    All is well: >\n      {sql}\n")


def outcomes(project):
    return {line["outcome"] for line in results(project).values()}


def test_a_correct_fleet_keeps_them_although_a_sale_goes_unbooked_while_the_clerk_is_down(stall):
    done = stall.generate().simmatrix("run", "--tags", "@ci")
    assert done.code == 0, done.out
    assert len(results(stall)) > 2
    assert "untried" not in done.out
    assert "values went unchecked" not in done.out


@pytest.mark.parametrize(
    ("bug", "sentence", "row"),
    [
        ("sale", "A sale is for the price", " cents=0"),
        ("entry", "The books agree with the sales", " cents=0"),
        ("message", "No pie is shown as free", "sender=seller subject=pie.sold"),
        ("id", "Every sale is booked", "cents=350"),
    ],
)
def test_a_wrong_value_breaks_its_promise(stall, bug, sentence, row):
    done = with_bug(stall, bug).simmatrix(*HEALTHY)
    assert outcomes(stall) == {"failed"}, done.out
    assert row in done.out.partition(f'The promise "{sentence}" is broken by 1 row:\n')[2].splitlines()[0]


def test_an_always_promise_is_checked_with_an_agent_down(stall):
    with_bug(stall, "sale").simmatrix("run", "--tags", "@ci and not @healthy")
    assert "failed" in outcomes(stall)


@pytest.mark.parametrize(("bug", "outcome"), [("none", "passed"), ("call", "failed")])
def test_a_promise_reads_the_calls(stall, bug, outcome):
    need_backend("process")
    stall.edit("simmatrix.yaml", "agents:", "backend: process\nstubs: {bank: {routes: {POST /charges: {}}}}\nagents:")
    stall.edit(
        "simmatrix.yaml",
        'pie.sold, env: {DB: "{{ db.back',
        'pie.sold, needs: bank, env: {BANK: "{{ stub.bank }}", DB: "{{ db.back',
    )
    promising(stall, "SELECT stub, caller, route FROM calls WHERE json_extract(body, '$.cents') = 0")
    done = with_bug(stall, bug).simmatrix(*HEALTHY)
    assert outcomes(stall) == {outcome}, done.out
    assert ("stub=bank caller=clerk route=POST /charges" in done.out) == (outcome == "failed")


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("DELETE FROM sales", "only read"),
        ("SELECT * FROM messages WHERE subjet = 1", 'there is no column "subjet"'),
        ("SELECT * FROM sales WHERE", "incomplete input"),
        ("SELECT 1 WHERE 0", "no fleet could break it"),
    ],
)
def test_check_names_a_mistake_in_the_sql(stall, sql, words):
    done = promising(stall, sql).simmatrix("check")
    assert done.code != 0
    assert words in done.out
    assert "simmatrix.yaml:18" in done.out


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT * FROM sale", 'there is no table or query "sale"'),
        ("SELECT * FROM sales WHERE cent = 0", 'there is no column "cent"'),
        ("WITH RECURSIVE up(n) AS (SELECT cents FROM sales UNION SELECT n + 1 FROM up) SELECT max(n) FROM up", " 5"),
    ],
)
def test_sql_that_cannot_be_run_is_an_error_and_no_verdict(stall, sql, words):
    stall.edit("simmatrix.yaml", "SELECT id, cents FROM sales", "SELECT * FROM sales")
    done = promising(stall, sql).generate().simmatrix(*HEALTHY)
    assert outcomes(stall) == {"error"}, done.out
    assert words in done.out.partition('the promise "All is well" cannot be checked')[2].splitlines()[0]


@pytest.mark.parametrize(("bug", "outcome"), [("none", "passed"), ("entry", "failed")])
@pytest.mark.parametrize("table", ["entries", '"back.entries"'])
def test_a_promise_reads_a_table_that_no_query_names(stall, table, bug, outcome):
    stall.edit("simmatrix.yaml", "entries: SELECT id, cents FROM entries", "other: SELECT 1 AS one")
    done = with_bug(promising(stall, f"SELECT * FROM {table} WHERE cents = 0"), bug).simmatrix(*HEALTHY)
    assert outcomes(stall) == {outcome}, done.out
    assert ('"All is well" is broken' in done.out) == (outcome == "failed")


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT * FROM tils", 'there is no table or query "tils"; did you mean "tills"'),
        ("SELECT * FROM tills WHERE drawr = 1", 'there is no column "drawr"'),
        ("SELECT * FROM outbox", 'wanted one of "front.outbox", "back.outbox"'),
        ('SELECT * FROM "back.outbox" JOIN tills', "is valid"),
    ],
)
def test_check_knows_the_tables_of_the_schemas(stall, sql, words):
    stall.write("front.sql", "CREATE TABLE outbox (id); CREATE TABLE tills (drawer);")
    stall.write("back.sql", "CREATE TABLE outbox (id);")
    stall.edit("simmatrix.yaml", "  front:\n", "  front:\n    schema: front.sql\n")
    stall.edit("simmatrix.yaml", "  back:\n", "  back:\n    schema: back.sql\n")
    assert words in promising(stall, sql).simmatrix("check").out


def test_a_promise_over_an_empty_table_is_called_untried(stall):
    done = promising(stall, "SELECT * FROM calls").generate().simmatrix(*HEALTHY)
    assert done.code == 0, done.out
    assert 'the promise "All is well" is untried: calls had no row' in done.out


@pytest.mark.parametrize(("expected", "outcome"), [("seller", "passed"), ("seller, seller", "failed")])
def test_expect_works_without_a_correlator(stall, expected, outcome):
    stall.edit("simmatrix.yaml", "agents:", f"expect: the published messages are exactly {expected}\nagents:")
    done = stall.generate().simmatrix(*HEALTHY)
    assert outcomes(stall) == {outcome}, done.out


def test_a_promise_that_breaks_in_the_undisturbed_run_of_a_claim_is_reported_as_broken(stall):
    stall.edit("simmatrix.yaml", "agents:", "survives: [restarts]\nagents:")
    promising(stall, "SELECT * FROM sales WHERE (SELECT count(*) FROM sales) > 1").generate()
    done = stall.simmatrix("run", "--tags", "@ci")
    assert "cannot be tried" in done.out
    assert "broken" in stall.read("simmatrix-results/report.html").partition(">All is well<")[2].partition("</tr>")[0]
