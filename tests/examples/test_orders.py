"""examples/orders, from its committed files."""

import re
import shutil

import pytest

from simmatrix_bdd import FleetFailure, SimFleet, frontier
from tests.support.projects import ROOT, Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

EXAMPLE = ROOT / "examples/orders"


@pytest.fixture
def orders(tmp_path, nats_server):
    return Project(shutil.copytree(EXAMPLE, tmp_path / "orders"))


def failure(project, signal="", bank="up"):
    """What the harness says of one signal. A result that never comes is awaited for less than the usual time."""
    project.edit("simmatrix.yaml", "  jetstream: true\n", "  jetstream: true\n  timeout: 10s\n")
    with SimFleet(project.contract) as fleet:
        if bank == "down":
            fleet.stop("bank")
        fleet.signal(*filter(None, [signal]))
        with pytest.raises(FleetFailure) as caught:
            fleet.verify()
    print(caught.value)
    return str(caught.value)


def test_the_committed_features_are_fresh():
    done = Project(EXAMPLE).simmatrix("generate", "--check")
    assert done.code == 0, done.out


def test_the_frontier_holds(orders):
    own = orders.read("features/checkout.feature").count("Scenario:")
    done = orders.behave("--tags=@ci and not @survives")
    assert done.code == 0, done.out
    assert f"\n{len(frontier(orders.contract)) + own + 1} scenarios passed, 0 failed" in done.out  # and one journey
    assert "skipped: a wait of 24h cannot be tried on real time" in done.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tags", "count"),
    [
        ("@journey or @survives-errors", 6),
        ("@survives-crashes or @survives-restarts", 8),
        ("@survives and not (@survives-errors or @survives-crashes or @survives-restarts)", 16),
    ],
)
def test_its_journeys_hold_in_process_with_every_claim_along_them(tmp_path, tags, count):
    project = Project(shutil.copytree(EXAMPLE, tmp_path / "orders"))
    done = project.behave(f"--tags={tags}", "-Dbackend=in-process")
    assert done.code == 0, done.out
    assert f"\n{count} scenarios passed, 0 failed" in done.out


@pytest.mark.slow
def test_a_short_exploration_finds_nothing_until_a_defect_is_planted(tmp_path):
    project = Project(shutil.copytree(EXAMPLE, tmp_path / "orders"))
    explore = ("explore", "--backend", "in-process", "--seed", "1", "--runs")
    done = project.simmatrix(*explore, "150")
    assert done.code == 0, done.out
    assert "Nothing found. Scenarios: 150 drawn" in done.out

    project.edit("shop/orders.py", "for item in order.items)", "for item in order.items[:3])")
    done = project.simmatrix(*explore, "40")
    assert done.code == 1, done.out
    (found,) = (project.folder / "features/found").iterdir()
    assert '"An order costs the sum of its items" is broken' in found.read_text()
    assert project.behave("--tags=@found").code == 1
    project.edit("shop/orders.py", "[:3]", "")
    assert "\n1 scenario passed, 0 failed" in project.behave("--tags=@found").out


def test_a_lost_item_is_found(orders):
    orders.edit("shop/stock.py", "enumerate(items)", "enumerate(items[:1])")
    assert re.search(r"reservation +2 +1 +missing", failure(orders))


@pytest.mark.parametrize(("signal", "bank", "items"), [("declined-card", "up", 3), ("", "down", 2)])
def test_items_that_are_not_put_back_are_found(orders, signal, bank, items):
    orders.edit("shop/stock.py", '    order = event["order"]\n', "    return\n")
    assert re.search(rf"release +{items} +0 +missing", failure(orders, signal, bank))


def test_a_second_charge_is_found_unless_it_repeats_the_key(orders):
    orders.edit("shop/payments.py", "status = await", "status = await charge(event, may_give_up=True) and await")
    with SimFleet(orders.contract) as fleet:
        fleet.signal()
        fleet.verify()
    orders.edit("shop/payments.py", ', headers={"Idempotency-Key": event["order"]}', "")
    assert re.search(r"bank +1 +2 +unexpected", failure(orders))
