"""Causes as they are found on real brokers, where only bytes and their order can be seen."""

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.faults.chaos.duplicated import Duplicated
from simmatrix_bdd.faults.chaos.error import Error
from simmatrix_bdd.history.entries import Action, SeenMessage
from simmatrix_bdd.history.record import History
from simmatrix_bdd.predict.flow import flow_of
from simmatrix_bdd.scenario.events import SIGNAL
from tests.support.projects import Project
from tests.support.rig import need_backend

LINE = {"s": {"consumes": "go", "produces": "mid"}, "k": {"consumes": "mid", "produces": "end"}}


@pytest.fixture
def history(tmp_path):
    return History(flow_of(Project.toy(tmp_path, LINE).contract))


def signal(history, payload, *, arrives=True):
    time = len(history.signals)
    history.actions.append(Action(history.new_id(), time, SIGNAL, "signal"))
    sent = history.record_signal(time, "go", payload)
    if arrives:
        history.record_delivery(SeenMessage(time, "s-1", "go", payload))
    return sent.id


def answer(history, payload, handling=None):
    return history.record_published(SeenMessage(9, "s-1", "mid", payload), handling).signal


def test_an_id_in_the_payload_decides_whatever_the_order_and_the_encoding(history):
    first = signal(history, b'{"id": "0f8fad5b-d9cb-469f-a165-70867728950e", "kind": "teapot"}')
    second = signal(history, b'{"id": 1200417, "kind": "teapot"}')
    assert answer(history, b"\x0a\x07order 1200417 teapot\xff") == second
    assert answer(history, b'{"parent": "0F8FAD5BD9CB469FA16570867728950E"}') == first
    assert answer(history, b'{"again": "0f8fad5b-d9cb-469f-a165-70867728950e"}') == first


def test_without_ids_equal_payloads_are_answered_in_order(history):
    sent = [signal(history, b"{}") for _ in range(3)]
    assert [answer(history, b"done") for _ in range(4)] == [*sent, sent[-1]]


def test_a_signal_that_was_lost_or_died_with_its_agent_gets_no_later_answer(history):
    signal(history, b"{}")
    history.inputs.forget("s-1")
    signal(history, b"{}", arrives=False)
    assert signal(history, b"{}") == answer(history, b"done")


def test_a_task_that_outlives_its_delivery_does_not_claim_later_work(history):
    first = signal(history, b"{}")
    started_by = history.delivered[0].id
    assert answer(history, b"done", started_by) == first
    assert signal(history, b"{}") == answer(history, b"done", started_by)


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_every_effect_leads_back_to_its_signal_and_a_copy_is_marked_as_ours(tmp_path, backend):
    need_backend(backend)
    with SimFleet(Project.toy(tmp_path, LINE).contract, backend=backend) as fleet:
        for event in (SIGNAL, Duplicated("s"), SIGNAL, Error("k", "x")):
            fleet.apply(event)
    history, first, second = fleet.history, *fleet.history.signals

    def way_back(effect):
        return [f"{effect.instance} {effect.subject}", *way_back(history.cause_of(effect))] if effect else []

    assert way_back(history.counted[1]) == ["k-1 end", "k-1 mid", "s-1 mid", "s-1 go", "simmatrix go"]
    assert [(m.subject, m.signal, m.injected, m.disturbed) for m in history.counted] == [
        ("mid", first.id, None, False),
        ("end", first.id, None, False),
        ("mid", second.id, None, False),
        ("mid", second.id, "copy", True),
        ("end", second.id, None, False),
        ("end", second.id, None, True),
    ]
    assert (history.cause_of(history.delivered[-1]).injected, history.delivered[-1].signal) == ("foreign", None)
    ids = [entry.id for entry in (*history.actions, *history.signals, *history.published, *history.delivered)]
    assert len(set(ids)) == len(ids)
