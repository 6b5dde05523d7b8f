"""The oracle against real in-process runs of randomly drawn fleets, whose agents know nothing of it."""

import contextlib
import tempfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simmatrix_bdd import CannotTell, FleetFailure, Rows, SimFleet, frontier
from simmatrix_bdd.matrix.case import SIGNAL, Event
from tests.projects import Project


@st.composite
def fleets(draw):
    agents, subjects, fused = {"lookup": {"serves": "ask"}}, ["go"], set()
    size = draw(st.integers(2, 5))
    correlator = draw(st.integers(1, size))
    for index in range(size):
        handlers = []
        for number in range(1 if index == correlator else draw(st.integers(1, 2))):
            consumes = draw(st.lists(st.sampled_from(subjects[::-1]), min_size=1, max_size=2, unique=True))
            produces = [f"out.{index}.{number}.{k}" for k in range(draw(st.integers(not index, 2)))]
            handler = {
                "consumes": consumes,
                "produces": produces,
                "type": f"t{index}.{number}",
                "stores": draw(st.booleans()),
            }
            if index == correlator:
                handler["window"] = "1s"
            if index == correlator or fused.intersection(consumes):
                fused.update(produces)
            else:
                handler["trigger"] = draw(st.sampled_from(["each", "any", "all"]))
                handler["needs"] = ["lookup"] * (draw(st.integers(0, 4)) == 4)
            handlers.append(handler)
        subjects += [subject for handler in handlers for subject in handler["produces"]]
        agents[f"a{index}x"] = {"handlers": handlers}
        if index != correlator:
            stateless = all(handler.get("trigger", "each") == "each" for handler in handlers)
            agents[f"a{index}x"] |= {"instances": [1, 2], "queue": stateless and draw(st.booleans())}
    return agents


@settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(fleets(), st.data())
def test_real_runs_are_as_predicted(agents, data):
    dropper = data.draw(st.sampled_from(list(agents)[1:]))
    signals = {"odd": {"payload": {"id": "{{ id }}", "reject": [dropper]}, "dropped_by": dropper}}
    with tempfile.TemporaryDirectory() as folder:
        contract = Project.toy(folder, agents, signals=signals).contract
        rows = Rows(contract)
        with SimFleet(contract, data.draw(st.sampled_from(frontier(contract)))) as fleet:
            fleet.run()
            fleet.verify()
        kinds = st.sampled_from(["stop", "kill", "start", "cut", "reconnect"])
        events = data.draw(st.lists(st.builds(Event, kinds, st.sampled_from(list(agents))), max_size=4))
        with SimFleet(contract, rows[data.draw(st.integers(0, rows.total // 2))]) as fleet:
            fleet.run()
            fleet.verify()
            for event in events:
                with contextlib.suppress(CannotTell):  # such as starting what runs
                    fleet.apply(event)
                fleet.apply(SIGNAL)
                fleet.verify()


@pytest.mark.parametrize("does", [{"trigger": "each"}, {"stores": False}, {"produces": []}, {"queue": True}])
def test_a_fleet_that_departs_from_its_contract_is_noticed(tmp_path, does):
    agents = {
        "s": {"consumes": "go", "produces": ["a", "b"]},
        "j": {
            "consumes": ["a", "b"],
            "trigger": "all",
            "produces": "c",
            "stores": True,
            "instances": [2],
            "x-does": does,
        },
    }
    with SimFleet(Project.toy(tmp_path, agents).contract) as fleet:
        fleet.run()
        with pytest.raises(FleetFailure, match=r"expected  found"):
            fleet.verify()
