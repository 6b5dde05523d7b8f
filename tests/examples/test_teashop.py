import shutil

import pytest

from simmatrix_bdd import FleetFailure, SimFleet, frontier
from tests.support.needs import need
from tests.support.postgres import databases
from tests.support.projects import ROOT, Project

pytestmark = pytest.mark.usefixtures("fresh_backends")


@pytest.fixture
def teashop(tmp_path, postgres_url, nats_server, monkeypatch):
    need(shutil.which("node"), "node")
    monkeypatch.setenv("ORDERS_POSTGRES", postgres_url)
    return Project(shutil.copytree(ROOT / "tests/fleets/teashop", tmp_path / "teashop"))


def test_the_frontier_holds(teashop, postgres_url):
    done = teashop.generate().behave("--tags=@ci")
    assert done.code == 0, done.out
    assert f"\n{len(frontier(teashop.contract)) + 1} scenarios passed, 0 failed" in done.out
    assert databases(postgres_url) == set()


def test_a_catch_up_that_the_contract_does_not_promise_is_found(teashop):
    teashop.edit("simmatrix.yaml", "durable: true", "durable: false")
    with SimFleet(teashop.contract) as fleet:
        fleet.stop("billing")
        fleet.signal()
        fleet.verify()
        fleet.start("billing")
        assert fleet.wait(lambda: any(message.subject == "orders.invoiced" for message in fleet.history.published))
        fleet.signal("stolen-card")
        with pytest.raises(FleetFailure, match=r"invoice +0 +1 +unexpected"):
            fleet.verify()
