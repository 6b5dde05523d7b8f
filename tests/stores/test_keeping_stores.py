"""Checkpoints, goldens, validators and `discover`, for a fleet with several stores."""

import json
import sqlite3
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.checkpoints import open_checkpoint, save_checkpoint
from simmatrix_bdd.goldens.golden import match_golden
from tests.fleets.markets import market
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")


def save(project, backend="in-process"):
    need_backend(backend)
    with SimFleet(project.contract, backend=backend) as fleet:
        fleet.signal()
        save_checkpoint(fleet, "one")
    return project


@pytest.mark.parametrize(("saver", "restorer"), [("in-process", "docker"), ("docker", "process")])
def test_a_checkpoint_holds_every_sqlite_store(tmp_path, saver, restorer):
    need_backend(restorer)
    contract = save(market(tmp_path, "audit"), saver).contract
    with open_checkpoint(contract, "one") as state, SimFleet(contract, backend=restorer, restore=state) as fleet:
        fleet.signal()
        fleet.verify()
        assert sorted(row["type"] for row in fleet.snapshot.table("records").dicts()) == ["audit"] * 2 + ["orders"] * 2


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("orders.sql", "total", "total, tax", "databases.orders: table orders has changed"),
        ("simmatrix.yaml", "audit.sqlite", "audit.db", "databases.audit.file has changed"),
    ],
)
def test_a_checkpoint_of_another_schema_names_the_store(tmp_path, file, old, new, cause):
    project = save(market(tmp_path, "audit")).edit(file, old, new)
    with pytest.raises(CannotTell, match=cause), open_checkpoint(project.contract, "one"):
        pass


def test_a_checkpoint_that_would_leave_out_a_store_is_not_saved(tmp_path):
    with pytest.raises(CannotTell, match=r"they would leave out databases\.carts\.kv, databases\.cache\.start"):
        save(market(tmp_path, "carts", "cache"), "process")
    assert not (tmp_path / "checkpoints").exists()


def test_a_golden_holds_no_address_of_any_store(tmp_path, server):
    places = ["db.orders.url", "db.audit.path", "db.billing.url", "db.billing.name"]
    signal = {"subject": "go", "payload": {"id": "{{ id }}", "places": [f"{{{{ {place} }}}}" for place in places]}}
    project = market(tmp_path, "audit", "billing", signal=signal)
    for backend, record in (("in-process", True), ("process", False)):
        need_backend(backend)
        with SimFleet(project.contract, backend=backend) as fleet:
            fleet.signal()
            assert match_golden(fleet, "one", record=record) is record
    kept = json.loads(project.read("goldens/one.json"))["trace"][0]["payload"]["places"]
    assert kept == ["<db.orders.url>", "<case_dir>/logs/audit.sqlite", "<db.billing.url>", "<db.billing.name>"]


def test_a_validator_names_the_store_for_its_sql_and_sees_damage_in_any(tmp_path):
    with SimFleet(market(tmp_path, "audit").contract) as fleet:
        fleet.signal()
        view = fleet.view()
        assert (len(view.query("records")), view.damage()) == (2, [])
        assert view.query("SELECT total FROM audit", "audit") == [{"total": 650}]
        with pytest.raises(CannotTell, match="as SQL it needs one of: orders, audit"):
            view.query("SELECT total FROM audit")
        with pytest.raises(CannotTell, match='unknown store "audits"; did you mean "audit"'):
            view.query("SELECT 1", "audits")
        with closing(sqlite3.connect(fleet.world.addresses.db["audit"]["path"])) as database:
            database.executescript(
                "CREATE TABLE a (id PRIMARY KEY); CREATE TABLE b (a REFERENCES a); INSERT INTO b VALUES (1)"
            )
        assert view.damage() == ["databases.audit: row 1 of b points to a missing row of a"]


def test_discover_finds_who_stores_from_the_joined_records(tmp_path):
    def forget_handlers(contract):
        del contract["docker"]
        for name, agent in contract["agents"].items():
            contract["agents"][name] = {"python": agent["python"], "env": agent["env"]}

    project = market(tmp_path, "audit", change=forget_handlers)
    done = project.simmatrix("discover", "--out", "found.yaml", "--no-claims")
    assert done.code == 0, done.out
    assert project.read("found.yaml").count("stores: true") == 2
    assert "guess: records" not in project.read("found.yaml")
