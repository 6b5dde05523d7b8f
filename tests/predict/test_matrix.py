import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simmatrix_bdd import CannotTell, Rows, frontier, load_contract
from simmatrix_bdd.contract import Contract
from simmatrix_bdd.predict.oracle import predict
from simmatrix_bdd.predict.rows import row_of
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL, Cut, Kill, Reconnect, Start, Stop
from simmatrix_bdd.scenario.placement import HOST_EACH
from simmatrix_bdd.scenario.tally import read_tally
from tests.support.projects import ROOT, toy_contract


def fleet(agents, **keys):
    return Contract.model_validate(toy_contract(agents, **keys))


def brute_force(contract):
    agents = contract.agents
    choices = [[*agent.instances, *[0] * agent.can_fail] for agent in agents.values()]
    found = set()
    for counts in itertools.product(*choices):
        up = [name for name, count in zip(agents, counts, strict=True) if count]
        for hosts in itertools.product(range(len(up) if contract.topology else 1), repeat=len(up)):
            split = frozenset(frozenset(n for n, h in zip(up, hosts, strict=True) if h == host) for host in hosts)
            found |= {(counts, split, signal) for signal in ("", *contract.signals)}
    return found


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 3), st.booleans()), min_size=1, max_size=4), st.booleans(), st.booleans())
def test_rows_are_exactly_those_found_by_brute_force(shape, topology, named):
    agents = {
        f"a{i}x": {"consumes": "go", "instances": [1, 2, 5][:n], "can_fail": fails}
        for i, (n, fails) in enumerate(shape)
    }
    contract = fleet(agents, matrix={"topology": topology}, signals={"odd": {}} if named else {})
    rows = Rows(contract)
    produced = [
        (tuple(dict(row.instances).get(name, 0) for name in agents), frozenset(map(frozenset, row.hosts)), row.signal)
        for row in rows
    ]
    assert len(produced) == rows.total == len({row.case.id for row in rows})
    assert Counter(produced) == Counter(brute_force(contract))
    assert all(row_of(row.case) == row for row in rows)


@pytest.mark.parametrize(("agents", "total"), [(9, 115_975), (12, 27_644_437)])
def test_big_matrices_are_counted_and_indexed_without_enumerating(agents, total):
    rows = Rows(fleet({f"a{i}x": {"consumes": "go"} for i in range(agents)}))
    assert rows.total == total
    assert (rows[0].down, len(rows[-1].down)) == ((), agents)


def test_the_reference_fleet_has_505_rows_and_a_frontier_of_22():
    contract = load_contract(ROOT / "simmatrix.yaml")
    assert (len(Rows(contract)), len(frontier(contract))) == (505, 22)


def test_a_case_id_ignores_the_order_of_agents_and_hosts_but_nothing_else():
    agents = {"a": {"consumes": "go"}, "b": {"consumes": "go"}, "c": {"consumes": "go"}}
    one = CaseBuilder(fleet(agents)).place([["a"], ["b", "c"]]).then(SIGNAL)
    other = CaseBuilder(fleet(dict(reversed(agents.items())))).place([["c", "b"], ["a"]]).then(SIGNAL)
    assert one.build().id == other.build().id != one.then(SIGNAL).build().id


SOURCE = {"consumes": "go", "produces": "raw"}
FORK = {"s": SOURCE, "l": {"consumes": "raw", "produces": "left"}, "r": {"consumes": "raw", "produces": "right"}}


def outcome(agents, *events, down=(), counts=(), hosts=None, **keys):
    builder = CaseBuilder(contract := fleet(agents, **keys), hosts=hosts).take_down(down).then(*events or [SIGNAL])
    for count in counts:
        builder.run(*count)
    return predict(contract, builder.build())[-1]


@pytest.mark.parametrize(
    ("trigger", "down", "counts", "times"),
    [
        ("each", (), [("l", 2)], 3),
        ("any", (), [("l", 2)], 1),
        ("any", ["l"], [("s", 3)], 3),
        ("any", ["l", "r"], [], 0),
        ("all", (), [("l", 2), ("s", 2)], 2),
        ("all", ["l"], [], 0),
        ("all", (), [("j", 2)], 2),
    ],
)
def test_triggers(trigger, down, counts, times):
    agents = FORK | {"j": {"consumes": ["left", "right"], "trigger": trigger, "stores": True}}
    assert outcome(agents, down=down, counts=counts).stored["j"] == times


def test_a_queue_group_acts_once_and_a_cut_through_it_is_chance():
    agents = {"s": SOURCE, "q": {"consumes": "raw", "stores": True, "queue": True}}
    assert outcome(agents, Kill("q-1"), SIGNAL, counts=[("q", 2)]).stored == {"q": 1}
    assert "queue group" in outcome(agents, Cut("q-2"), SIGNAL, counts=[("q", 1, 2)]).chance


def test_a_cut_spares_the_signal_and_the_hosts_own_traffic():
    cut = outcome(FORK, Cut("s"), SIGNAL, hosts=[["s", "l"], ["r"]])
    assert cut.published == {"s": 1, "l": 1}


def test_a_durable_agent_catches_up_only_on_what_came_after_its_first_start():
    agents = {"s": SOURCE, "d": {"consumes": "raw", "stores": True, "durable": True}}
    assert outcome(agents, Stop("d"), SIGNAL, SIGNAL, Start("d")).stored == {"d": 2}
    assert outcome(agents, SIGNAL, Start("d"), down=["d"]).stored == {}


def test_the_frontier_spares_what_cannot_fail_and_takes_down_all_inputs_of_any():
    agents = FORK | {"j": {"consumes": ["left", "right"], "trigger": "any", "stores": True, "can_fail": False}}
    cases = frontier(fleet(agents))
    assert ("l", "r") in [case.down for case in cases]
    assert not [case for case in cases if "j" in case.down or "j" in [event.stored()[1] for event in case.timeline]]


@pytest.mark.parametrize(
    ("arrange", "events", "words"),
    [
        (lambda b: b.take_down(["ll"]), [], 'did you mean "l"'),
        (lambda b: b.take_down(["l"]).run("l", 2), [], "down and never started"),
        (lambda b: b.place([["l"], ["l"]]), [], "placed 2 times"),
        (lambda b: b, [Start("l")], "already running"),
        (lambda b: b, [Cut("l")], "only host"),
        (lambda b: b.place(HOST_EACH), [Reconnect("l")], "not cut off"),
        (lambda b: b.run("l", 1, 2), [Cut("l")], "name one instance"),
    ],
)
def test_a_case_that_makes_no_sense_is_refused(arrange, events, words):
    contract = fleet(FORK)
    with pytest.raises(CannotTell, match=words):
        predict(contract, arrange(CaseBuilder(contract)).then(*events).build())


def test_a_fleet_that_multiplies_its_messages_without_bound_is_refused():
    agents = {"s": SOURCE, "a": {"consumes": "raw", "produces": "more", "instances": [500]}}
    with pytest.raises(CannotTell, match="limit of 100,000 messages, most of them a"):
        outcome(agents, counts=[("s", 500)])


def test_tallies():
    assert read_tally("a x2,b , a") == {"a": 3, "b": 1}
    assert +read_tally("a x2, b except a, b") == {"a": 1}
    assert read_tally("a plus a, b") == {"a": 2, "b": 1}
    with pytest.raises(CannotTell, match="takes away c"):
        read_tally("a except c")
