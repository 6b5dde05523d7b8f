"""What only the process and docker backends do: JetStream, a model on loopback, stand-ins beside real agents."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.journal import Subscription

from .rig import REAL, Rig, puppet_contract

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
        show.until(lambda: len([m for m in show.journal.delivered if m.subject == "jobs.new"]) == 2)
        jobs = [(m.instance, m.payload) for m in show.journal.delivered if m.subject == "jobs.new"]
        assert jobs == [(A, b"one"), (A, b"two")]


def test_jetstream_on_several_hosts_is_refused(streaming):
    with pytest.raises(CannotTell, match=r"2 hosts, and bus\.jetstream runs on one host only"), streaming.case(1, 2):
        pass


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
            with rig.case(1, llm_port=server.server_port) as show:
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
            show.world.publish(1, "news", bytes(2_000_000))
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
            show.world.publish(3, "news", number.encode())
            for name in (A, B):
                assert len(show.hears(name, number)) == int(number) + 1


@pytest.mark.parametrize("backend", ["process"])
def test_a_link_that_forms_during_the_reload_is_made_again(rig, monkeypatch):
    with rig.case(1, 2) as show:
        peer, rejoining = show.world.cluster.brokers.values()
        show.world.cut(2)
        show.ready()
        reload, early = rejoining.reload, []

        def reload_with_the_peer_awake(settings):
            reload(settings)
            if not early:
                peer.resume()
                early.extend(rejoining.wait_for("link", lambda: rejoining.monitor("/routez").get("routes")))

        monkeypatch.setattr(rejoining, "reload", reload_with_the_peer_awake)
        show.world.reconnect(2)
        show.ready()
        assert early[0]["rid"] not in [route["rid"] for route in rejoining.monitor("/routez")["routes"]]
        show.world.publish(2, "news", b"back")
        assert show.hears(A, "back") == ["back"]
