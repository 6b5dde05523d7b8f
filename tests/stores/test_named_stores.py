"""Several stores of every kind, read as one."""

from collections import Counter

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.markets import market, run
from tests.support.postgres import PASSWORD, databases
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")

KINDS = {
    "in-process": ("audit", "billing"),
    "process": ("audit", "billing", "carts", "cache"),
    "docker": ("audit", "billing", "carts", "cache"),
}


@pytest.mark.parametrize("backend", KINDS)
def test_records_are_joined_and_a_defect_shows_in_each_store(tmp_path, server, monkeypatch, backend):
    need_backend(backend)
    project = market(tmp_path, *KINDS[backend], change=lambda contract: contract["bus"].update(timeout="30s"))
    contract, names = project.contract, ["orders", *KINDS[backend]]

    def healthy_case():
        with SimFleet(contract, backend=backend) as fleet:
            fleet.signal()
            fleet.verify()
            return fleet.snapshot

    for _ in range(2):  # the second case finds nothing of the first
        snapshot = healthy_case()
        assert Counter(row["type"] for row in snapshot.table("records").dicts()) == Counter(names)
        assert {row["type"]: row["total"] for row in snapshot.rows("records") if row["total"]} == {"orders": 650}
        assert snapshot.rows("invoices") == [{"total": 650}]
    for name in names:
        monkeypatch.setenv("DEFECT", f"{name} repeats")
        with pytest.raises(FleetFailure, match=rf"{name} +1 +2 +unexpected"):
            healthy_case()
    close_backends()
    assert databases(server) == set()


@pytest.mark.parametrize("name", ["carts", "cache"])
def test_an_empty_store_without_sql_is_held_against_its_agent(tmp_path, monkeypatch, name):
    monkeypatch.setenv("DEFECT", f"{name} forgets")
    project = market(tmp_path, name, change=lambda contract: contract["bus"].update(timeout="10s"))
    with pytest.raises(FleetFailure, match=rf"{name} +1 +0 +missing"):
        run(project, "process")


def test_every_generated_scenario_holds(tmp_path, server):
    need_backend("process")
    project = market(tmp_path, *KINDS["process"], backend="process", matrix={"topology": False}, validators="state")
    done = project.generate().behave("--tags=@ci")
    assert done.code == 0, done.out
    assert "orders, audit, billing, carts, cache" in done.out


def test_a_table_that_one_store_lacks_is_no_verdict_only_where_a_row_of_it_is_due(tmp_path):
    project = market(tmp_path, "audit")
    without = CaseBuilder(project.contract).take_down(["audit"]).then(SIGNAL).build()
    assert [row["type"] for row in run(project, "in-process", without).rows("records")] == ["orders"]
    played = market(tmp_path / "played", "audit").edit("simmatrix.yaml", '"python": "market:audit"', '"stand_in": {}')
    assert [row["type"] for row in run(played, "in-process").rows("records")] == ["orders"]
    cause = 'databases.audit: the query "records" failed: no such table: audits. databases.audit.schema or'
    with pytest.raises(CannotTell, match=cause):
        run(project.edit("simmatrix.yaml", "FROM audit", "FROM audits"), "in-process")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("AS Type, id", "AS kind, id", 'databases.audit: the query "records" needs a column "type"; it has kind, id'),
        ("type, total", "type, sum", 'databases.orders: the query "records" failed: no such column: sum'),
    ],
)
def test_a_wrong_query_names_its_store(tmp_path, old, new, cause):
    with pytest.raises(CannotTell, match=cause):
        run(market(tmp_path, "audit").edit("simmatrix.yaml", old, new), "in-process")


def test_chains_are_checked_only_where_every_store_has_their_columns(tmp_path):
    project = market(tmp_path, "audit").edit("simmatrix.yaml", "type, total", "type, id AS root, NULL AS parent")
    assert "root" not in run(project, "in-process").table("records").columns
    assert '"root" is not checked in any store, since records has no such column in audit' in gaps(project.contract)
    assert "traces back" not in project.generate().read("features/agent_failure.feature")
    project.edit("simmatrix.yaml", "AS Type, id", "AS Type, 'a' || id AS id, id AS root, id AS parent")
    assert "traces back" in project.generate().read("features/agent_failure.feature")
    run(project, "in-process")
    with pytest.raises(FleetFailure, match="elsewhere"):
        run(project.edit("simmatrix.yaml", "id AS parent", "'elsewhere' AS parent"), "in-process")


def test_a_store_that_no_generated_step_counts_is_named(tmp_path):
    def add(contract):
        contract["databases"]["spare"] = {}

    assert any("counts what is in spare" in gap for gap in gaps(market(tmp_path, change=add).contract))
    assert not any("counts what is in" in gap for gap in gaps(market(tmp_path).contract))


def test_the_single_database_is_main_beside_named_ones(tmp_path):
    def make_main(contract):
        contract["database"] = contract["databases"].pop("orders")
        contract["agents"]["orders"]["env"] = {"FILE": "{{ db_path if db_url == db.main.url else '/nowhere/x' }}"}

    with SimFleet(market(tmp_path, "audit", change=make_main).contract) as fleet:
        fleet.signal()
        fleet.verify()
        assert [members["name"] for members in fleet.world.addresses.db.values()] == ["fleet.db", "audit.sqlite"]
        assert fleet.view().query("SELECT total FROM orders") == [{"total": 650}]


def test_each_setup_has_its_own_template_and_variables(tmp_path, server):
    script = """
        import os, sys, psycopg
        assert "unused-orders" in os.environ["ORDERS"] and os.environ["OWN"] == sys.argv[1]
        with psycopg.connect(sys.argv[1]) as database:
            database.execute("INSERT INTO invoices VALUES ('old', 1)")
        print("done with", sys.argv[1])
        sys.exit(int(os.environ["STATUS"]))
    """

    def add_setup(contract):
        contract["env"]["ORDERS"] = "{{ db.orders.url }}"
        own = {"OWN": "{{ db_url }}", "STATUS": "0"}
        contract["databases"]["billing"] |= {"setup": ["{{ python }}", "seed.py", "{{ db.billing.url }}"], "env": own}

    project = market(tmp_path, "billing", change=add_setup).write("seed.py", script)
    assert run(project, "in-process").rows("invoices") == [{"total": 1}, {"total": 650}]
    close_backends()
    with pytest.raises(CannotTell, match=r"databases.billing.setup exited with status 3:\ndone with") as caught:
        run(project.edit("simmatrix.yaml", '"STATUS": "0"', '"STATUS": "3"'), "in-process")
    assert PASSWORD not in str(caught.value)
    assert databases(server) == set()


def test_a_relative_path_that_the_code_fixes(tmp_path):
    def fix(contract):
        contract["agents"]["orders"] |= {"env": {"FILE": "orders.db"}, "workdir": "{{ case_dir }}"}

    assert len(run(market(tmp_path, change=fix), "process").rows("records")) == 1
    assert not (tmp_path / "orders.db").exists()


def test_agents_in_networks_of_their_own_reach_their_stores(tmp_path, server):
    def fix(contract):
        contract["bus"]["address"] = "localhost:4222"
        contract["databases"]["cache"]["address"] = "redis:6379"
        contract["agents"]["cache"]["env"] = {"REDIS": "redis:6379"}
        contract["databases"]["spare"] = {"server": "{{ env.SERVER | replace('127.0.0.1', 'localhost') }}"}

    assert len(run(market(tmp_path, "billing", "cache", change=fix), "process").rows("records")) == 3


@pytest.mark.parametrize(
    ("name", "cause"), [("carts", "in-process: can run it"), ("cache", "databases.cache.start needs @process")]
)
def test_plan_says_what_can_run_in_process(tmp_path, name, cause):
    assert cause in market(tmp_path, name).simmatrix("plan").out
