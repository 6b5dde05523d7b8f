"""Each leniency of the comparison has a twin whose defect lies in what it touches, and that still fails."""

import re
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd.errors import FleetFailure
from tests.fleets.value_fleets import FLEETS, ON_POSTGRES, tried
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.rig import need_backend

TWINS = [
    ("counted", "replaces its order", "orders", "duplicates", "orders"),
    ("counted", "counts cups in words", "orders", "duplicates", "orders"),
    ("counted", "adds to the balance again", "orders", "duplicates", "balances"),
    ("counted", "loses a count", "billing", "concurrency", "totals"),
    ("counted", "names the latest invoice", "billing", "concurrency", "messages on billed"),
    ("drawn", "draws its UUID again", "packer", "duplicates", "parcels"),
    ("drawn", "draws its token again", "packer", "duplicates", "parcels"),
    ("drawn", "tells of a parcel that it did not keep", "packer", "duplicates", "messages on packed"),
    ("drawn", "doubles the amount beside a PIN", "packer", "duplicates", "slips"),
    ("ledgers", "numbers too early", "ledger", "concurrency", "signed"),
    ("ledgers", "stale signed", "ledger", "concurrency", "signed"),
    ("ledgers", "stale unsigned", "ledger", "concurrency", "unsigned"),
    ("ledgers", "stale two_columns", "ledger", "concurrency", "two_columns"),
    ("ledgers", "stale both_ends", "ledger", "concurrency", "both_ends"),
    ("ledgers", "stale receipt", "ledger", "concurrency", "messages on booked"),
    ("times", "extends the loan again", "lender", "duplicates", "loans"),
    ("times", "extends the expiry again", "lender", "duplicates", "loans"),
    ("times", "moves the day again", "lender", "duplicates", "loans"),
    ("times", "clears a time", "lender", "duplicates", "loans"),
    ("documents", "adds the item again", "basket", "duplicates", "baskets"),
    ("documents", "ships again", "basket", "duplicates", "shipments"),
    ("documents", "charges for the copy", "basket", "duplicates", "shipments"),
    ("documents", "tells of a copy as if it were free", "basket", "duplicates", "messages on added"),
    ("last item", "picks a winner of its own", "courier", "reordering", "(parcels|winners)"),
    ("last item", "flags its own first order", "courier", "reordering", "(gifts|winners)"),
    ("last item", "stamps a resent notice in local time", "seller", "crashes", "notices"),
    ("projections", "is a minute out after a restart", "batcher", "restarts", "cups"),
    ("by chance", "pays for the copy", "clerk", "duplicates", "journal"),
    ("by chance", "files the copy as another kind", "clerk", "duplicates", "journal"),
    ("by chance", "holds ten seconds longer for the copy", "clerk", "duplicates", "jobs"),
    ("by chance", "puts off the next try by a day", "clerk", "duplicates", "jobs"),
    ("by chance", "turns the stops round", "clerk", "duplicates", "jobs"),
    ("answers", "answers with the latest order", "counter", "concurrency", "answers to signals"),
    ("stateless", "remembers the question in a variable", "gateway", "concurrency", "answers to signals"),
    ("stateless", "loses its prices with its connection", "oracle", "outages", "answers to signals"),
    ("keyed", "answers before it commits", "payer", "crashes", "payments"),
    ("keyed", "draws a key for each try", "payer", "crashes", "calls to bank"),
    ("window", "counts a copy as evidence", "fuser", "duplicates", "grounds"),
]


def failure_of(contract, agent, claim, backend="in-process"):
    with pytest.raises(FleetFailure, match=f"^{agent} does not survive") as failure:
        tried(contract, agent, claim, backend=backend)
    return str(failure.value)


@pytest.mark.parametrize(("name", "flaw", "agent", "claim", "part"), TWINS, ids=[twin[1] for twin in TWINS])
def test_a_twin_fails_where_its_defect_is(tmp_path, name, flaw, agent, claim, part):
    fleet = FLEETS[name]
    need_backend(fleet.backend)
    text = failure_of(fleet.contract(tmp_path, flaw), agent, claim, fleet.backend)
    assert re.search(f"(?m)^{part}   ", text), text


def test_a_cent_too_much_fails_on_postgres(tmp_path, postgres_url):  # noqa: F811
    text = failure_of(ON_POSTGRES.contract(tmp_path, "adds a fee again", postgres_url), "till", "duplicates")
    assert "till   1 row as undisturbed, with other fees" in text


def test_a_cent_too_much_fails_in_a_large_sum(tmp_path, postgres_url):  # noqa: F811
    schema = ON_POSTGRES.schemas["main"].replace("fees numeric(12, 2)", "fees numeric(30, 2)")
    fleet = replace(ON_POSTGRES, schemas={"main": schema.replace("VALUES (0, 0)", "VALUES (0, 1e20 + 0.25)")})
    assert tried(fleet.contract(tmp_path, "", postgres_url), "till", "duplicates").tried
    text = failure_of(fleet.contract(tmp_path, "adds a fee again", postgres_url), "till", "duplicates")
    assert "till   1 row as undisturbed, with other fees" in text


def test_a_failure_of_order_alone_advises_the_entry_that_accepts_it_and_no_more(tmp_path):
    fleet, state = FLEETS["by chance"], {"ignore": ["outbox"], "unordered": ["jobs.stops"]}
    text = failure_of(fleet.contract(tmp_path, "turns the stops round"), "clerk", "duplicates")
    assert YAML(typ="safe").load(re.search("order does not matter, accept it with: +(.*)", text)[1]) == {"state": state}
    assert tried(fleet.contract(tmp_path, "turns the stops round", state=state), "clerk", "duplicates").tried
    assert "with other stops" in failure_of(
        fleet.contract(tmp_path, "drops a stop", state=state), "clerk", "duplicates"
    )


def test_a_failure_says_that_each_table_follows_another_order_and_how_late_a_time_is(tmp_path):
    text = failure_of(FLEETS["last item"].contract(tmp_path, "picks a winner of its own"), "courier", "reordering")
    assert "no one order explains them all" in text
    contract = FLEETS["last item"].contract(tmp_path, "stamps a resent notice in local time")
    assert "sent_at is about 60 minutes later than the trouble explains" in failure_of(contract, "seller", "crashes")


@pytest.mark.parametrize(
    ("name", "flaw", "agent", "claim"),
    [
        ("counted", "adds to the balance again", "orders", "duplicates"),
        ("drawn", "draws its UUID again", "packer", "duplicates"),
        ("ledgers", "numbers too early", "ledger", "concurrency"),
    ],
)
def test_the_advised_entries_accept_the_difference(tmp_path, name, flaw, agent, claim):
    text = failure_of(FLEETS[name].contract(tmp_path, flaw), agent, claim)
    advice = YAML(typ="safe").load(re.search("accept it with: +(.*)", text)[1])
    assert 1 < len(advice["state"]["ignore"]) < 5
    assert tried(FLEETS[name].contract(tmp_path, flaw, **advice), agent, claim).tried
