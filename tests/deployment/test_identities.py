"""Draws are seeded by what draws, so a scenario that loses an event keeps the ids of the rest."""

from simmatrix_bdd import SimFleet
from simmatrix_bdd.deployment.identities import Identities
from simmatrix_bdd.faults.chaos.corrupted import Corrupted
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import HEAL, SIGNAL, Start, Stop
from tests.support.probes import probe_project

SAY_IDS = "await say([json.loads(message.data)['id'], str(uuid.uuid4())])"


def ids_of_the_first_instance(contract, *events, seed=0):
    with SimFleet(contract, CaseBuilder(contract).then(*events).build(), seed=seed) as fleet:
        return [message.json() for message in fleet.run().messages if message.instance == "a-1"]


def test_leaving_out_events_changes_neither_the_signals_ids_nor_those_that_another_instance_draws(tmp_path):
    contract = probe_project(tmp_path, SAY_IDS, top="import uuid", count=2).contract
    plain = ids_of_the_first_instance(contract, SIGNAL, SIGNAL)
    assert len({identity for ids in plain for identity in ids}) == 4
    assert (
        ids_of_the_first_instance(contract, Corrupted("a-2"), SIGNAL, HEAL, Stop("a-2"), Start("a-2"), SIGNAL) == plain
    )
    assert ids_of_the_first_instance(contract, SIGNAL, seed=1)[0] != plain[0]


def test_an_instance_that_is_restarted_draws_no_id_a_second_time(tmp_path):
    contract = probe_project(tmp_path, SAY_IDS, top="import uuid").contract
    (_, before), (_, after) = ids_of_the_first_instance(contract, SIGNAL, Stop("a"), Start("a"), SIGNAL)
    assert before != after


def test_on_real_brokers_each_case_has_ids_of_its_own_since_a_cache_may_outlive_it(tmp_path):
    contract = probe_project(tmp_path).contract
    cases = [CaseBuilder(contract).then(*events).build() for events in ([SIGNAL], [SIGNAL, SIGNAL])]
    one, other = (Identities(contract, case, "process", 0, None, None).next() for case in cases)
    assert one.id != other.id
    assert one.seq != other.seq
