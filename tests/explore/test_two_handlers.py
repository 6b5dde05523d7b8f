"""A race between two handlers of one agent, which inputs on one subject never show."""

import pytest

from simmatrix_bdd.errors import FleetFailure
from tests.fleets.value_fleets import Fleet, agent, tried
from tests.support.rig import need_backend

SHELF = Fleet(
    {"main": "CREATE TABLE moves (side, number); CREATE TABLE shelf (count); INSERT INTO shelf VALUES (100);"},
    {
        "desk": agent("two_handlers:desk", "go", ["taken", "returned"]),
        "shelf": {"python": "two_handlers:shelf", "consumes": ["taken", "returned"]},
    },
    {"signal": {"subject": "go", "payload": {"id": "{{ id }}", "number": "{{ seq }}"}}},
)
POINT = 'input 2 of shelf on "taken" comes together with its input 1 on "returned"'


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_a_stale_count_is_found_where_two_signals_overlap(tmp_path, backend):
    need_backend(backend)
    contract = SHELF.contract(tmp_path, "writes back a stale count")
    with pytest.raises(FleetFailure, match=f"(?ms)^shelf does not survive .*^shelf   .*When {POINT}"):
        tried(contract, "shelf", "concurrency", backend=backend)


def test_the_correct_agent_passes_although_it_needs_each_subject_in_order(tmp_path):
    contract = SHELF.contract(tmp_path)
    result = tried(contract, "shelf", "concurrency")
    assert not [note for note in result.notes if "left out" in note]
    with pytest.raises(FleetFailure, match="overtaking"):
        tried(contract, "shelf", "reordering")
