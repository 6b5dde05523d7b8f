"""A durable handler whose need is away: it may try again or give up, and the contract says which."""

import pytest

from simmatrix_bdd import CannotTell, SimFleet, frontier
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.scenario.events import Start
from tests.fleets.kiosks import BANK, answer_to, door, kiosk, prices, till, troubles

GIVES_UP, TRIES_AGAIN = "await message.ack()", "await message.nak(delay=0.3)"
CONSUMER = 'bus.jetstream().subscribe("orders.*.placed", "tills", on_order, manual_ack=True'
PAID = 'await bus.publish("paid", json.dumps(order).encode())'


def durable(folder, on_trouble, settings=None, **keys):
    streams = {"ORDERS": {"subjects": "orders.>", "settings": settings or {}}}
    bus = {"jetstream": True, "streams": streams, "timeout": "12s", "watch": "1s"}
    agents = {"door": door(can_fail=False), "till": till(durable=True, can_fail=False, **keys)}
    project = kiosk(folder, agents, stubs={"bank": BANK}, bus=bus)
    project.edit("kiosk.py", 'bus.subscribe("orders.*.placed", "tills", on_order', CONSUMER)
    return project.edit("kiosk.py", 'print("not charged:", error)', on_trouble).edit(
        "kiosk.py", PAID, f"{PAID}; {GIVES_UP}"
    )


@pytest.mark.parametrize(("code", "outcome"), [(TRIES_AGAIN, ""), (GIVES_UP, "failed")], ids=["naks", "loses it"])
def test_with_retries_the_order_is_charged_once_the_bank_is_back(tmp_path, code, outcome):
    found = troubles(durable(tmp_path, code, retries=True).generate(), "--tags", "@restart")
    (trouble,) = (text for name, text in found.items() if name.startswith("With bank stopped for a while"))
    assert trouble.partition(":")[0] == outcome


def test_until_the_contract_says_which_neither_is_blamed_and_the_run_says_so(tmp_path):
    def restarts_prices(**keys):
        agents = {"door": door(), "prices": prices(), "till": till(durable=True, needs="prices", env={}, **keys)}
        contract = kiosk(tmp_path, agents, bus={"jetstream": True}).contract
        is_said = any("say retries: true" in gap for gap in gaps(contract))
        return any(Start("prices") in case.timeline for case in frontier(contract)), is_said

    assert [restarts_prices(), restarts_prices(retries=False)] == [(False, True), (True, False)]


@pytest.mark.parametrize("acknowledges", [True, False])
def test_an_acknowledgement_that_never_comes_is_mentioned(tmp_path, acknowledges):
    project = durable(tmp_path, GIVES_UP, retries=False)
    if not acknowledges:
        project.edit("kiosk.py", f"; {GIVES_UP}", "")
    with SimFleet(project.contract) as fleet:
        fleet.run()
        fleet.verify()
        assert any("still unacknowledged" in remark for remark in fleet.history.remarks) != acknowledges


def test_a_misspelt_setting_of_a_stream_is_named(tmp_path):
    with pytest.raises(CannotTell, match=r'bus\.streams\.ORDERS: .*"retension"'):
        answer_to(durable(tmp_path, GIVES_UP, settings={"retension": "workqueue"}))
