"""Named stores on the compose files' PostgreSQL service, and JetStream between containers."""

import json

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.bus.nats import jetstream
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.placement import HOST_EACH
from tests.fleets.markets import market, run
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")


def on_the_service(contract):
    contract["docker"]["database"] = "postgres"


def test_the_service_takes_the_place_of_each_server_beside_sqlite_files(tmp_path, monkeypatch):
    def add_a_second(contract):
        on_the_service(contract)
        contract["databases"]["spare"] = contract["databases"]["billing"] | {"queries": {"spare": "TABLE invoices"}}

    monkeypatch.delenv("SERVER", raising=False)
    snapshot = run(market(tmp_path, "billing", change=add_a_second), "docker")
    assert (snapshot.rows("invoices"), snapshot.rows("spare")) == ([{"total": 650}], [])


def test_a_store_starts_from_the_services_database_of_its_name(tmp_path):
    def leave_to_scripts(contract):
        on_the_service(contract)
        del contract["databases"]["billing"]["schema"]
        contract["databases"]["stock"] = {"server": "{{ env.UNSET }}", "queries": {"items": "TABLE items"}}

    project = market(tmp_path, "billing", change=leave_to_scripts)
    script = r"""
        CREATE DATABASE billing;
        CREATE DATABASE stock;
        \connect billing
        CREATE TABLE invoices (id text, total int);
        \connect stock
        CREATE TABLE items AS SELECT 'tea' AS name;
    """
    compose = json.loads(project.read("compose.json"))
    compose["services"]["postgres"]["volumes"] = ["./init.sql:/docker-entrypoint-initdb.d/init.sql:ro"]
    snapshot = run(project.write("init.sql", script).write("compose.json", json.dumps(compose)), "docker")
    assert (snapshot.rows("invoices"), snapshot.rows("items")) == ([{"total": 650}], [{"name": "tea"}])


def test_declared_streams_and_a_bucket_have_replicas_and_take_large_messages(tmp_path):
    need_backend("docker")
    bus = {"jetstream": True, "max_payload": "4MB", "buckets": {"name": "carts", "replicas": 3}}
    bus["streams"] = {"ORDERS": {"subjects": "ordered", "replicas": 3}}
    signal = {"subject": "go", "payload": {"id": "{{ id }}", "bulk": "{{ 'x' * 2000000 }}"}}
    contract = market(tmp_path, "carts", bus=bus, signal=signal).contract
    with SimFleet(contract, CaseBuilder(contract).place(HOST_EACH).build(), backend="docker") as fleet:
        fleet.signal()
        fleet.world.restart_broker(1)
        fleet.deployment.await_ready()
        fleet.signal()
        fleet.verify()
        orders = jetstream.ask(fleet.world.cluster.brokers[2], "STREAM.INFO.ORDERS")
        assert (orders["state"]["messages"], len(orders["cluster"]["replicas"])) == (2, 2)
        assert len(fleet.snapshot.rows("carts")) == 2


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ({"read": ["cat", "{{ case_dir }}/rows"]}, "databases.more.read runs on this machine, and does not see"),
        ({"start": ["s", "{{ port }}"], "address": "redis:6379"}, "databases.more.address needs @process"),
    ],
)
def test_plan_says_what_containers_cannot_have(tmp_path, store, cause):
    project = market(tmp_path, change=lambda contract: contract["databases"].update(more=store))
    assert f"process: can run it\ndocker: {cause}" in project.simmatrix("plan").out
