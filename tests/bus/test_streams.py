"""Declared streams and buckets, and JetStream over several hosts."""

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.bus.nats import jetstream
from simmatrix_bdd.faults.chaos.broker import BrokerRestart
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.predict.frontier import frontier
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL, Cut, Start, Stop
from simmatrix_bdd.scenario.placement import HOST_EACH
from tests.fleets.depots import DECLARED, depot

pytestmark = pytest.mark.usefixtures("fresh_backends")

REPLICATED = DECLARED | {
    "streams": {"PARCELS": {"subjects": "parcels.>", "replicas": 3}},
    "buckets": [{"name": "shelves", "replicas": 3}],
}


def run(contract, case=None):
    with SimFleet(contract, case) as fleet:
        fleet.run()
        fleet.verify()


def stream(fleet, name):
    return jetstream.ask(fleet.world.cluster.brokers[1], f"STREAM.INFO.{name}")


def test_agents_find_what_is_declared(tmp_path):
    run(depot(tmp_path).contract)


@pytest.mark.parametrize(("key", "agent"), [("streams", "courier"), ("buckets", "intake")])
def test_without_it_they_fail(tmp_path, key, agent):
    bus = {name: value for name, value in DECLARED.items() if name != key}
    with pytest.raises(FleetFailure, match=rf"(?s){agent}-1 exited with status 1.*NotFoundError"):
        run(depot(tmp_path, bus).contract)


def test_an_agent_may_create_the_same_again(tmp_path):
    run(depot(tmp_path, intake={"env": {"CREATES": "{}"}}).contract)


def test_an_agent_that_asks_for_other_settings_is_not_blamed_and_can_be_given_them(tmp_path):
    intake = {"env": {"CREATES": '{"retention": "workqueue"}'}}
    with pytest.raises(CannotTell, match=r"intake-1 could not create its stream, because bus.streams.PARCELS.*workq"):
        run(depot(tmp_path, intake=intake).contract)
    streams = {"PARCELS": {"subjects": "parcels.>", "settings": {"retention": "workqueue"}}}
    run(depot(tmp_path, DECLARED | {"streams": streams}, intake).contract)


def test_a_setting_that_the_broker_refuses_is_named(tmp_path):
    streams = {"PARCELS": {"subjects": "parcels.>", "settings": {"retention": "for ever"}}}
    with pytest.raises(CannotTell, match=r"bus.streams.PARCELS: JetStream refused STREAM.CREATE.PARCELS: invalid"):
        run(depot(tmp_path, DECLARED | {"streams": streams}).contract)


def test_what_a_broker_kept_in_memory_is_there_again_after_its_restart(tmp_path):
    bus = DECLARED | {"buckets": [{"name": "shelves", "history": 5, "settings": {"storage": "memory"}}]}
    with SimFleet(depot(tmp_path, bus).contract) as fleet:
        fleet.signal()
        fleet.apply(BrokerRestart("intake", ""))
        shelves = stream(fleet, "KV_shelves")
        assert (shelves["state"]["messages"], shelves["config"]["max_msgs_per_subject"]) == (0, 5)
        assert stream(fleet, "PARCELS")["state"]["messages"] == 1


def test_replicas_on_one_host_get_spare_brokers_and_outlast_the_leader(tmp_path):
    with SimFleet(depot(tmp_path, REPLICATED).contract) as fleet:
        fleet.signal()
        held = stream(fleet, "PARCELS")["cluster"]
        assert (fleet.case.hosts, len(held["replicas"])) == (1, 2)
        fleet.world.restart_broker(int(held["leader"].removeprefix("host-")))
        fleet.signal()
        fleet.verify()
        assert stream(fleet, "PARCELS")["state"]["messages"] == 2


def test_an_agent_can_ask_for_replicas_itself_only_of_enough_brokers(tmp_path):
    intake = {"env": {"CREATES": '{"num_replicas": 3}'}}
    agents = {"intake": {"consumes": "go", "produces": "parcels.in", "python": "depot:intake"} | intake}
    run(depot(tmp_path, {"jetstream": True, "brokers": 3}, agents=agents).contract)
    with pytest.raises(FleetFailure, match="replicas > 1 not supported"):
        run(depot(tmp_path, {"jetstream": True}, agents=agents).contract)


@pytest.mark.parametrize("bus", [DECLARED, REPLICATED], ids=["single", "replicated"])
def test_a_backlog_crosses_hosts_and_a_lost_one_shows(tmp_path, monkeypatch, bus):
    contract = depot(tmp_path, bus).contract
    case = CaseBuilder(contract).place(HOST_EACH).then(SIGNAL, Stop("courier"), SIGNAL, Start("courier")).build()
    run(contract, case)
    monkeypatch.setenv("DEFECT", "forgets its place")
    with pytest.raises(FleetFailure, match=r"courier +2 +1 +missing"):
        run(depot(tmp_path, bus | {"timeout": "15s"}).contract, case)


def test_a_cut_has_no_verdict_and_the_fleet_works_once_it_is_mended(tmp_path):
    contract = depot(tmp_path, REPLICATED).contract
    with SimFleet(contract, CaseBuilder(contract).place(HOST_EACH).build()) as fleet:
        fleet.cut_off("courier")
        fleet.reconnect("courier")
        fleet.signal()
        assert [message.subject for message in fleet.snapshot.messages] == ["parcels.in", "delivered"]
        with pytest.raises(CannotTell, match="a cut in a JetStream fleet"):
            fleet.verify()


def test_the_frontier_has_several_hosts_and_no_cut_and_says_so(tmp_path):
    contract = depot(tmp_path, matrix={"topology": True}).edit("simmatrix.yaml", '"durable": true', '"x-": 1').contract
    cases = frontier(contract)
    assert max(case.hosts for case in cases) == 2
    assert not [event for case in cases for event in case.timeline if isinstance(event, Cut)]
    assert any("no scenario cuts a host off" in gap for gap in gaps(contract))
    assert {case.hosts for case in frontier(depot(tmp_path).contract)} == {1}


def test_every_generated_scenario_of_a_replicated_fleet_holds(tmp_path):
    project = depot(tmp_path, REPLICATED | {"timeout": "30s"}, matrix={"topology": True}, faults=["broker"])
    done = project.generate().behave("--tags=@ci or @chaos")
    assert done.code == 0, done.out
    assert "the broker of courier is restarted" in done.out
