"""What only the process and docker backends do: JetStream, a model on loopback, stand-ins beside real agents."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.bus.nats.protocol.subscription import Subscription
from simmatrix_bdd.bus.nats.real.cluster import Cluster
from tests.support.rig import REAL, Rig, puppet_contract

A, B = "puppet-1", "puppet-2"


@pytest.fixture(scope="module", params=REAL)
def streaming(request, tmp_path_factory):
    with closing(Rig(request.param, puppet_contract(tmp_path_factory.mktemp("js"), bus={"jetstream": True}))) as rig:
        yield rig


def durable(show, name):
    return [subscription for subscription in show.world.subscriptions(name) if subscription.durable]


@pytest.mark.parametrize(("how", "queue"), [("push", ""), ("pull", "worker")])
def test_a_consumer_counts_only_while_it_is_read_and_its_backlog_outlasts_the_broker(streaming, how, queue):
    with streaming.case(1, 1) as show:
        show.do(A, "consume", how)
        assert show.until(lambda: durable(show, A)) == [Subscription("jobs.new", queue, durable=True)]
        assert durable(show, B) == []

        show.world.kill(A)
        show.ended(A)
        for job in ("one", "two"):
            assert "JOBS" in show.do(B, "enqueue", job)
        show.world.restart_broker(1)
        show.start(A)
        assert durable(show, A) == []

        show.do(A, "consume", how)
        assert show.hears(A, "two", "jobs.new") == ["one", "two"]
        show.until(lambda: len([m for m in show.history.delivered if m.subject == "jobs.new"]) == 2)
        jobs = [(m.instance, m.payload) for m in show.history.delivered if m.subject == "jobs.new"]
        assert jobs == [(A, b"one"), (A, b"two")]


@pytest.mark.parametrize(("how", "queue"), [("push", ""), ("pull", "worker")])
def test_on_several_hosts_a_consumer_is_seen_wherever_it_is_held_and_outlasts_its_broker(streaming, how, queue):
    with streaming.case(1, 2, 3) as show:
        cluster = show.world.cluster
        show.do(A, "consume", how)
        assert show.until(lambda: durable(show, A)) == [Subscription("jobs.new", queue, durable=True)]
        (holder,) = [host for host, broker in cluster.brokers.items() if broker.monitor("/jsz")["consumers"]]
        show.world.kill(A)
        show.ended(A)
        reader = B if holder != 2 else "puppet-3"
        assert "JOBS" in show.do(reader, "enqueue", "one")

        show.world.restart_broker(holder)
        show.until(lambda: show.do(reader, "consume", how) is None)  # a request may be lost while leaders change
        assert show.until(lambda: durable(show, reader)) == [Subscription("jobs.new", queue, durable=True)]
        assert show.hears(reader, "one", "jobs.new") == ["one"]


class Model(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"asked for {self.path}".encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("backend", REAL)
def test_agents_reach_a_model_that_listens_on_loopback(rig):
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            with rig.case(1, model=SimpleNamespace(open=lambda _: server.server_port)) as show:
                assert show.do(A, "fetch", "$MODEL/v1/models") == "asked for /v1/models"
        finally:
            server.shutdown()


@pytest.mark.parametrize("backend", REAL)
def test_links_and_interest_are_asked_of_the_brokers_and_not_assumed(rig):
    with rig.case(1, 2) as show:
        cluster = show.world.cluster
        cluster.forget()
        cluster.ask(1, "/routez?subs=detail")  # what host 1 knows is now frozen, until time passes
        show.tell(B, "subscribe", "fresh")
        while "fresh" not in str(cluster.brokers[2].monitor("/connz?subs=1")):
            assert show.world.exit_status(B) is None
        assert show.world.unlinked() == "the subscription to fresh on host 2 to reach host 1"

        cluster.set_cut(2, True)
        show.ready()
        cluster.cut_off.clear()  # the brokers are apart, and the harness believes them linked
        assert show.world.unlinked() == "the brokers of hosts 1 and 2 to link"
        cluster.cut_off.add(2)


@pytest.mark.parametrize("backend", REAL)
def test_a_broker_that_dies_or_refuses_is_no_verdict_on_the_fleet(rig):
    with rig.case(1) as show:
        with pytest.raises(CannotTell, match="did not take 2000000 bytes on news"):
            show.publish(1, "news", bytes(2_000_000))
        broker = show.world.cluster.brokers[1]
        broker.kill()
        with pytest.raises(CannotTell, match="the broker of host 1 has ended"):
            show.until(lambda: False)
    with rig.case(1) as show:
        assert show.do(A, "variable", "ME") == A


@pytest.mark.parametrize("backend", ["process"])
def test_a_host_that_rejoins_again_and_again_reaches_everyone_each_time(rig):
    with rig.case(1, 2, 3) as show:
        for number in map(str, range(40)):
            for change in (show.world.cut, show.world.reconnect):
                change(3)
                show.ready()
            show.publish(3, "news", number.encode())
            for name in (A, B):
                assert len(show.hears(name, number)) == int(number) + 1


@pytest.mark.parametrize("backend", ["process"])
@pytest.mark.parametrize("reloadable", [True, False])
def test_either_way_of_cutting_closes_one_hosts_links_and_opens_them_again(rig, monkeypatch, request, reloadable):
    rig.backend.remove_idle_clusters()  # brokers that are kept were linked for one of the two ways
    request.addfinalizer(rig.backend.remove_idle_clusters)
    monkeypatch.setattr(Cluster, "_reloadable", reloadable)
    with rig.case(1, 2, 3) as show:

        def peers():
            reports = (broker.monitor("/routez") for broker in show.world.cluster.brokers.values())
            return [len({route["remote_id"] for route in report["routes"]}) for report in reports]

        show.world.cut(2)
        assert show.until(lambda: peers() == [1, 0, 1])
        show.world.reconnect(2)
        assert show.until(lambda: peers() == [2, 2, 2])


@pytest.mark.parametrize("backend", REAL)
def test_a_cut_leaves_no_dead_queue_member_behind_to_swallow_messages(rig):
    with rig.case(1, 2) as show:
        show.subscribe(A, "work", "queue")
        for number in map(str, range(40 if rig.name == "process" else 15)):
            for change in (show.world.cut, show.world.reconnect):
                change(2)
                show.ready()
            for _ in range(5):
                show.publish(2, "work", number.encode())
            show.publish(2, "news", number.encode())
            show.hears(A, number)
            show.do(A, "variable", "ME")
            assert show.heard(A, "work").count(number) == 5


@pytest.mark.parametrize("hosts", [1, 3])
@pytest.mark.parametrize("backend", REAL)
def test_without_jetstream_a_look_up_is_refused_and_not_left_to_time_out(rig, hosts):
    with rig.case(hosts) as show:
        assert show.do("puppet-1", "look_up", "settings") == "ServiceUnavailableError"
