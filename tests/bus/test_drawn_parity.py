"""Drawn clients, subjects, queues and hosts: the in-memory brokers against a cluster of real ones."""

import json
import socket
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simmatrix_bdd import load_contract
from simmatrix_bdd.backends.process.server import LocalBroker, find_server
from simmatrix_bdd.bus.nats.protocol.wire import Control, Deliver, Parser, Publish, Subscribe, Unsubscribe
from simmatrix_bdd.bus.nats.real.cluster import Cluster
from simmatrix_bdd.contract.keys.bus import Bus
from simmatrix_bdd.network.closable_port import ClosablePort
from simmatrix_bdd.network.relay_thread import RelayThread
from simmatrix_bdd.predict.flow import flow_of
from tests.support.memory_brokers import RawClient, let_pass, memory_brokers
from tests.support.projects import ROOT
from tests.support.rig import need_backend

HOSTS = (1, 2, 3)
BURST = 120
"""Copies of each message: enough for every member of a queue group to get one."""
PING, PONG = Control("PING"), Control("PONG")
USUAL = {"verbose": False, "pedantic": False, "echo": True, "headers": True, "no_responders": True}
HEADERS = b"NATS/1.0\r\nKey: value\r\n\r\n"

ODD = ["", "a*", "**", ">a", "A", "é", "\u00a0", "\x01", "\x7f", "\udcff", "$SYS", "$JS", "_INBOX", "_GR_", "_R_"]
token = st.sampled_from(["a", "a", "b", "*", ">"] * 6 + ODD)
any_subject = st.lists(token, min_size=1, max_size=3).map(".".join).filter(bool)
subject = st.shared(any_subject) | any_subject
"""Often the same one throughout an example, so that odd subjects meet each other."""
queue = st.sampled_from(["", "", "q", "q", "other", "q.*", "é"])
reply = st.just("") | subject | st.sampled_from(["$JS.ACK.a.b", "_GR_.a.b"])
options = st.just(USUAL) | st.fixed_dictionaries(dict.fromkeys(USUAL, st.booleans()))
clients = st.lists(st.tuples(st.sampled_from(HOSTS), options), min_size=1, max_size=4)
client = st.integers(0, 3)
subscriptions = st.lists(st.tuples(client, subject, queue), min_size=1, max_size=5)
messages = st.lists(st.tuples(client, subject, reply, st.sampled_from([b"", HEADERS])), min_size=1, max_size=4)


class MemoryLine:
    def __init__(self, brokers, host):
        self.open, self._parser = True, Parser()
        self._client = RawClient(brokers, host, self._parser.feed, self._hang_up)

    def _hang_up(self):
        self.open = False

    def exchange(self, *frames):
        """Send these, and return all that has come by the time they are dealt with."""
        if self.open:
            self._client.receive(b"".join(frame.encode() for frame in frames))
        return list(self._parser)


class RealLine:
    def __init__(self, broker):
        self.open, self._parser = True, Parser()
        self._socket = socket.create_connection(("127.0.0.1", broker.client_port), timeout=30)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, *frames):
        with suppress(ConnectionError):
            self._socket.sendall(b"".join(frame.encode() for frame in frames))

    def frames(self):
        with suppress(ConnectionError):
            while self.open:
                for frame in self._parser:
                    if frame == PING:
                        self.send(PONG)
                    else:
                        yield frame
                self._parser.feed(data := self._socket.recv(65536))
                self.open = bool(data)
        self.open = False

    def exchange(self, *frames):
        self.send(*frames, PING)
        return list(iter(partial(next, self.frames(), PONG), PONG))

    def close(self):
        self._socket.close()


class RealBus:
    def __init__(self, cluster, stack):
        self.cluster = cluster
        self._probes = {host: stack.enter_context(closing(self.connect(host))) for host in HOSTS}
        for probe in self._probes.values():
            probe.exchange(Control("CONNECT", json.dumps(USUAL)), Subscribe("probe", "", "1"))
        self.await_links(0)

    def connect(self, host):
        return RealLine(self.cluster.brokers[host])

    def settle(self):
        """A route keeps its order, so all that was sent before a probe has arrived once that has."""
        for probe in self._probes.values():
            probe.send(Publish("probe", "", b"", b"probe"))
        for probe in self._probes.values():
            arrivals = (frame for frame in probe.frames() if isinstance(frame, Deliver))
            for _ in HOSTS:
                next(arrivals)

    def await_links(self, lines):
        deadline = time.monotonic() + 30
        while True:
            self.cluster.forget()
            connected = sum(len(self.cluster.connections(host)) for host in HOSTS)
            if connected == len(HOSTS) + lines and not self.cluster.unlinked(len(HOSTS)):
                return
            assert time.monotonic() < deadline


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    need_backend("process")
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def make_broker(host):
            broker = LocalBroker(host, find_server(), folder)
            stack.callback(broker.kill)
            return broker

        relay_thread = stack.enter_context(closing(RelayThread(pytest.fail)))
        cluster = Cluster(make_broker, partial(ClosablePort, relay_thread), Bus())
        cluster.grow(len(HOSTS))
        yield RealBus(cluster, stack)


@pytest.fixture(scope="module")
def flow():
    return flow_of(load_contract(ROOT / "simmatrix.yaml"))


def converse(lines, settle, clients, subscriptions, messages):
    """For each step, what every client got."""
    steps = [(at, [Control("CONNECT", json.dumps(options))]) for at, (_, options) in enumerate(clients)]
    steps += [(at, [Subscribe(subject, queue, str(sid))]) for sid, (at, subject, queue) in enumerate(subscriptions)]
    steps += [(at, [Publish(subject, reply, headers, b"x")] * BURST) for at, subject, reply, headers in messages]
    queues = {str(sid): queue for sid, (_, _, queue) in enumerate(subscriptions)}
    seen = []
    for at, frames in steps:
        at %= len(lines)
        got = [(at, frame) for frame in lines[at].exchange(*frames)]
        settle()
        if isinstance(frames[0], Publish):
            got += [(other, frame) for other, line in enumerate(lines) for frame in line.exchange()]
        seen.append((frames[0], lines[at].open, *summarize(got, queues)))
    return seen


def summarize(got, queues):
    """Which member of a queue group gets a message is chance. How many the group gets, and who gets any, is not."""
    counts, members = Counter(), set()
    for at, frame in got:
        if isinstance(frame, Control) and frame.verb == "-ERR":
            counts[at, frame] = 1  # a server complains twice about a message that spans two of its reads
        elif isinstance(frame, Control) and frame.verb != "INFO":
            counts[at, frame] += 1
        elif isinstance(frame, Deliver) and frame.payload != b"probe":
            is_status = frame.headers.startswith(b"NATS/1.0 503")  # newer servers add a header to it
            if is_status:
                counts[at, frame.subject, "no responders"] += 1
            else:
                counts[queues[frame.sid] or frame.sid, frame.subject, frame.reply] += 1
                members.add((at, frame.sid, frame.headers))
    return counts, members


def in_memory(flow, clients, *script):
    brokers = memory_brokers(flow)
    return converse([MemoryLine(brokers, host) for host, _ in clients], lambda: let_pass(brokers, 1), clients, *script)


def on_real_brokers(bus, clients, subscriptions, messages):
    with ExitStack() as stack:
        lines = [stack.enter_context(closing(bus.connect(host))) for host, _ in clients]
        ended = set()

        def settle():
            if ended != (now := {line for line in lines if not line.open}):
                ended.update(now)
                bus.await_links(len(lines) - len(ended))
            bus.settle()

        seen = converse(lines, settle, clients, subscriptions, messages)
        for line in lines:
            line.exchange(*(Unsubscribe(str(sid)) for sid in range(len(subscriptions))))
    bus.settle()
    return seen


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(clients, subscriptions, messages)
@example([(1, USUAL), (2, USUAL)], [(0, "a", "q"), (1, "a", "q")], [(0, "a", "", b"")])
@example([(1, USUAL)], [(0, "a.*", ""), (0, "b", "")], [(0, "a.", "b", b"")])
def test_every_client_gets_the_same(real, flow, clients, subscriptions, messages):
    expected = on_real_brokers(real, clients, subscriptions, messages)
    for simulated, actual in zip(in_memory(flow, clients, subscriptions, messages), expected, strict=True):
        assert simulated == actual


def test_info_has_every_field_that_all_real_servers_send(real, flow):
    def fields(line):
        (info,) = line.exchange()
        return {key: type(value) for key, value in json.loads(info.argument).items()}

    with closing(real.connect(1)) as line:
        actual = fields(line)
    simulated = fields(MemoryLine(memory_brokers(flow), 1))
    optional = {"cluster", "git_commit", "xkey", "api_lvl", "connect_info", "remote_account"}
    actual["tls_available"] = bool  # an agent reaches a real server through our relay, which adds this
    assert simulated == {key: kind for key, kind in actual.items() if key not in optional}
