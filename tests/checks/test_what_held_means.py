"""A claim holds only where something was compared that could have differed."""

from dataclasses import replace

import pytest

from simmatrix_bdd.errors import FleetFailure, Skip
from simmatrix_bdd.explore import references
from simmatrix_bdd.explore.attempt import ClaimResult, try_point
from simmatrix_bdd.explore.points import Point
from simmatrix_bdd.faults.troubles.swap import Swap
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.value_fleets import FLEETS, TEA, Fleet, tried
from tests.support.rig import need_backend

SALES = {"main": "CREATE TABLE sales (key, kind);"}
HANDLERS = [
    {"consumes": "go", "when": "{{ signal.cents > 0 }}", "type": "sale", "stores": True},
    {"consumes": "go", "when": "{{ signal.cents == 0 }}", "type": "turned-down", "stores": True},
]
SHOP = Fleet(
    SALES,
    {"shop": {"python": "limited:shop", "handlers": HANDLERS}},
    {
        "signal": {"subject": "go", "request": True, "payload": TEA},
        "signals": {"free": {"payload": TEA | {"cents": 0}}},
    },
    queries={"records": "SELECT key AS id, kind AS type FROM sales"},
)


@pytest.mark.parametrize("flaw", ["ignores it", "fails"])
def test_a_burst_is_held_to_the_counts_of_the_flow(tmp_path, flaw):
    with pytest.raises(FleetFailure, match=r"(?s)With 50 signals in a row.*start it with enough"):
        tried(SHOP.contract(tmp_path, flaw), "shop", "concurrency")


@pytest.mark.parametrize(
    ("flaw", "reasons"),
    [
        ("", []),
        ("refuses it", ["the fleet refused some"]),
        ("notes it as turned down", ["some took another branch, to turned-down"]),
    ],
)
def test_a_fleet_that_says_it_has_run_out_passes_and_the_run_says_so(tmp_path, flaw, reasons):
    notes = tried(SHOP.contract(tmp_path, flaw), "shop", "concurrency").leniency.notes
    assert [note.partition("since ")[2] for note in notes if "in a row" in note] == reasons


def test_a_claim_whose_every_row_is_excused_has_not_held(tmp_path):
    fleet = Fleet(
        SALES, {"sampler": {"python": "limited:sampler", "consumes": "go", "produces": "done"}}, scratch=("done",)
    )
    with pytest.raises(Skip, match="change nothing that is compared"):
        tried(fleet.contract(tmp_path), "sampler", "duplicates")


def test_a_sink_that_does_nothing_has_not_held_beside_drawn_ids(tmp_path):
    fleet = FLEETS["drawn"]
    fleet = replace(fleet, agents=fleet.agents | {"sink": {"python": "limited:sink", "consumes": "packed"}})
    with pytest.raises(Skip, match="sink has no effect that we can see"):
        tried(fleet.contract(tmp_path), "sink", "duplicates")


@pytest.mark.parametrize("backend", ["process"])
def test_a_cache_that_outlives_the_cases_does_not_take_one_runs_signals_for_anothers(tmp_path, backend):
    need_backend(backend)
    clerk = {"python": "limited:cached", "consumes": "go", "stores": True, "env": {"CACHE": str(tmp_path)}}
    fleet = Fleet(SALES, {"clerk": clerk}, {"reaches": "localhost:6379"}, SHOP.queries)
    assert tried(fleet.contract(tmp_path), "clerk", "duplicates", backend=backend).tried == 2
    with pytest.raises(FleetFailure, match=r"^clerk does not survive"):
        tried(fleet.contract(tmp_path, "never asks the cache"), "clerk", "duplicates", backend=backend)


def first_two_of_many_swapped(contract, agent):
    arranged = CaseBuilder(contract).then(Swap(agent, 1, "go", 2, "go"), *[SIGNAL] * 5)
    result = ClaimResult(agent, "reordering")
    try_point(references.Setup(contract, "in-process", 0), Point(arranged, "a swap"), result)
    return " ".join(result.leniency.notes)


def test_among_many_signals_one_renaming_has_to_fit_all_tables(tmp_path):
    fleet = FLEETS["last item"]
    assert first_two_of_many_swapped(fleet.contract(tmp_path), "seller") == ""
    with pytest.raises(FleetFailure, match="join other rows"):
        first_two_of_many_swapped(fleet.contract(tmp_path, "picks a winner of its own"), "courier")
    contract = fleet.contract(tmp_path, "none, but it keeps a short form of each id")
    assert "each table was compared by itself" in first_two_of_many_swapped(contract, "seller")


def test_what_is_excused_does_not_depend_on_what_ran_before(tmp_path):
    contract = FLEETS["by chance"].contract(tmp_path)
    first = tried(contract, "clerk", "duplicates").leniency
    references._reference.cache_clear()
    tried(contract, "clerk", "crashes")
    tried(contract, "clerk", "outages")
    assert tried(contract, "clerk", "duplicates").leniency == first
    assert {"the rows with 'review' in journal.kind", "the exact time in jobs.next_try"} <= first.unsteady
    assert first.lists <= {"jobs.tags", "jobs.tokens"}
