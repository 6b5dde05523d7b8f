"""What one case hands to the next: brokers, and containers made ahead. Nothing of the case comes with them."""

from contextlib import closing
from socket import create_connection

import pytest

from simmatrix_bdd.bus.nats import jetstream
from tests.support.rig import REAL, Rig, puppet_contract

A, B = "puppet-1", "puppet-2"


def servers(show):
    return [broker.monitor("/varz")["server_id"] for broker in show.world.cluster.brokers.values()]


@pytest.mark.parametrize("backend", REAL)
def test_the_next_case_has_the_same_brokers_and_nothing_else(rig):
    with rig.case(1, 2) as show:
        before = servers(show)
        show.subscribe(B, "jobs", "readers")
        show.world.pause(B)
        show.publish(1, "jobs", b"stale")
        show.world.cut(2)
    with rig.case(1, 2) as show:
        assert servers(show) == before
        show.subscribe(A, "jobs", "readers")
        for number in range(30):  # a queue member that some broker still knew of would swallow some
            show.publish(2, "jobs", b"%d" % number)
        assert show.hears(A, "29", "jobs") == [str(number) for number in range(30)]


@pytest.mark.parametrize("backend", REAL)
@pytest.mark.parametrize("spoiled_by", ["a client", "its death"])
def test_a_broker_that_is_not_as_new_is_replaced(rig, spoiled_by):
    with rig.case(1, start=False) as show:
        before, broker = servers(show), show.world.cluster.brokers[1]
    with create_connection(("127.0.0.1", broker.client_port)) as client, client.makefile("rb") as lines:
        client.sendall(b"CONNECT {}\r\nSUB news readers 1\r\nPING\r\n")
        assert b"PONG\r\n" in lines
        if spoiled_by == "its death":
            broker.kill()
        with rig.case(1) as show:
            assert servers(show)[0] != before[0]


@pytest.mark.parametrize("backend", REAL)
def test_brokers_with_jetstream_are_never_kept(tmp_path, backend):
    with closing(Rig(backend, puppet_contract(tmp_path, bus={"jetstream": True}))) as rig:
        for _ in range(2):
            with rig.case(1, start=False) as show:
                broker = show.world.cluster.brokers[1]
                assert not jetstream.ask(broker, "STREAM.NAMES", None)["streams"]
                assert "error" not in jetstream.ask(broker, "STREAM.CREATE.JOBS", {"name": "JOBS"})
