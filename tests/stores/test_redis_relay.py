"""What the relay to Redis shows the rule chain, and what redis-py makes of each error. The server is real."""

import socket
import ssl
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
import redis

from simmatrix_bdd.backends.cleanup import RunFolder
from simmatrix_bdd.backends.redis_servers import RedisServers
from simmatrix_bdd.contract.keys.stores import Database, Store
from simmatrix_bdd.network.authority import Authority
from simmatrix_bdd.network.conversation import converse
from simmatrix_bdd.network.relay_thread import RelayThread
from simmatrix_bdd.rule_chain import Rule, RuleChain
from simmatrix_bdd.stores.redis.conversation import RedisConversation
from simmatrix_bdd.stores.redis.wire import CommandReader, ErrorReply, ReplyReader
from simmatrix_bdd.stores.server_store import Caller
from tests.support.needs import need_redis


class Watcher(Rule):
    def __init__(self, chain):
        self.chain, self.asks, self.steps, self.commits = chain, [], [], 0
        self.failing, self.delays, self.crash_at = {}, {}, None
        chain.add(self)

    def fails(self, ask):
        self.asks += [(ask.action, len(ask.ways))] if ask.kind == "command" else []
        return self.failing.pop(ask.action, None)

    def allows(self, instance, kind, subject):
        self.commits += 1
        if self.commits == self.crash_at:
            self.chain.crashed.add(instance)
        return True

    def delay_before(self, step):
        self.steps.append(step.detail)
        return self.delays.pop(step.detail, lambda: 0)()


@pytest.fixture(params=[2, 3], ids=["RESP2", "RESP3"])
def rig(request):
    need_redis()
    chain, problems, doubts = RuleChain(SimpleNamespace(remarks=[], mark=lambda *_: None)), [], []
    with (
        closing(RunFolder(catch_signals=False)) as run,
        RedisServers(run).lending(Store("s", ("database",), Database(redis=True))) as lent,
        closing(RelayThread(problems.append)) as thread,
    ):
        authority = Authority(run.folder, [])
        caller = Caller("a-1", chain, time.monotonic, authority.offer(doubts, "a-1", "s"), doubts, problems.append)
        begin = partial(RedisConversation, caller=caller, store="s", writes=lent.client.writes)
        port = thread.forward(lambda: lent.client.port, partial(converse, begin))

        def connect(**options):
            client = redis.from_url(f"redis://127.0.0.1:{port}", protocol=request.param, **options)
            return run.undo.enter_context(closing(client))

        own = {"direct": lent.client.call, "port": port, "problems": problems, "ca_file": str(authority.ca_file)}
        yield SimpleNamespace(connect=connect, rule=Watcher(chain), **own)
    assert (problems, doubts) == ([], [])


def test_frames_are_whole_however_they_are_cut():
    replies = b"|1\r\n+ttl\r\n:3\r\n%1\r\n$2\r\n\r\n\r\n~2\r\n_\r\n,1.5\r\n!3\r\nBAD\r\n*-1\r\n>1\r\n=5\r\ntxt:a\r\n"
    commands = b"*1\r\n$4\r\nPING\r\n\r\nset 'a b' \"\\x41\\n\"\n"
    for reader, data, values in (
        (ReplyReader(), replies, [[b"\r\n", [None, b"1.5"]], ErrorReply("BAD"), None, [b"txt:a"]]),
        (CommandReader(), commands, [[b"PING"], [], [b"set", b"a b", b"A\n"]]),
    ):
        frames = [frame for byte in data for frame in reader.feed(bytes([byte]))]
        assert ([frame.value for frame in frames], b"".join(frame.raw for frame in frames)) == (values, data)


def test_work_is_asked_and_a_write_that_took_effect_is_a_commit(rig):
    store = rig.connect(password="any", db=1, client_name="me")
    store.ping()
    assert store.pipeline(transaction=False).set("seat:12", 1).get("seat:12").incr("seats").execute() == [True, b"1", 1]
    assert (rig.rule.commits, rig.rule.steps) == (2, ["SET seat:*"])
    assert store.pipeline().get("seats").incr("seats").incr("seats").execute() == [b"1", 2, 3]
    assert store.register_script("return redis.call('INCR', KEYS[1])")(["4f1c"]) == 1
    assert rig.rule.commits == 4
    assert [store.set("seats", 1, nx=True), store.rpop("jobs"), store.delete("x1")] == [None, None, 0]
    with pytest.raises(redis.ResponseError, match="unknown command"):
        store.execute_command("NONSENSE")
    with pytest.raises(redis.WatchError), store.pipeline() as pipe:
        pipe.watch("seats")
        rig.direct("FLUSHALL")
        pipe.multi()
        pipe.set("seats", 9).execute()
    assert rig.rule.commits == 4
    assert rig.rule.asks == [
        *[("SET seat:*", 2), ("GET seat:*", 1), ("INCRBY seats", 2), ("MULTI INCRBY seats", 2)],
        *[("EVALSHA", 2), ("EVALSHA", 2), ("SET seats", 2), ("RPOP jobs", 2), ("DEL", 2), ("NONSENSE", 1)],
        *[("WATCH seats", 1), ("MULTI SET seats", 2)],
    ]


@pytest.mark.parametrize(
    ("action", "way", "value", "words"),
    [
        ("", "is refused", None, "max number of clients"),
        ("INCRBY n", "breaks off", None, "closed by server"),
        ("INCRBY n", "loses its answer", b"1", "closed by server"),
        ("MULTI INCRBY n", "breaks off", None, "closed by server"),
        ("MULTI INCRBY n", "loses its answer", b"1", "closed by server"),
    ],
)
def test_each_error_is_the_clients_own_and_passes(rig, action, way, value, words):
    store, rig.rule.failing[action] = rig.connect(), way
    with pytest.raises(redis.ConnectionError, match=words):
        store.pipeline(transaction="MULTI" in action).incr("n").execute()
    assert (store.get("n"), rig.rule.commits) == (value, int(value or 0))


def test_a_crashed_instance_hears_nothing_and_does_nothing_more(rig):
    rig.rule.crash_at = 1
    with socket.create_connection(("127.0.0.1", rig.port)) as line:
        line.sendall(b"INCR n\r\n")
        while not rig.rule.chain.crashed:
            rig.direct("PING")
        line.sendall(b"INCR n\r\n")
        line.shutdown(socket.SHUT_WR)
        assert line.recv(100) == b""
    assert rig.direct("GET", "n") == b"1"


def test_a_command_that_is_held_up_lets_another_get_ahead(rig):
    rig.rule.delays["INCRBY n"] = lambda: rig.direct("SET", "n", 10) and 0.05
    began = time.monotonic()
    assert rig.connect().pipeline(transaction=False).incr("n").get("n").execute() == [11, b"11"]
    assert time.monotonic() - began >= 0.05


def test_messages_and_blocking_commands_pass(rig):
    store = rig.connect()
    with store.pubsub() as news:
        news.subscribe("a", "b")
        assert [news.get_message(timeout=5)["data"] for _ in "ab"] == [1, 2]
        assert store.publish("b", "hello") == 1
        news.ping()
        assert news.get_message(timeout=5)["data"] == b"hello"
    assert store.blpop("jobs", 0.01) is None
    store.rpush("jobs", "one")
    assert tuple(store.blpop("jobs", 5)) == (b"jobs", b"one")
    assert rig.rule.commits == 3


def test_tls_is_taken(rig):
    context = ssl.create_default_context(cafile=rig.ca_file)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", rig.port)), server_hostname="127.0.0.1") as line:
        line.sendall(b"INCR n\r\n")
        assert (line.recv(100), rig.rule.commits) == (b":1\r\n", 1)


@pytest.mark.parametrize(
    ("sent", "answer"), [(b"CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\n", b":2"), (b"*x\r\n", b"-ERR Protocol error")]
)
def test_what_cannot_be_followed_passes_and_is_no_verdict(rig, sent, answer):
    with socket.create_connection(("127.0.0.1", rig.port)) as line:
        line.sendall(sent)
        assert line.recv(100).startswith(answer)
    assert "no error, crash or hold-up can be tried there" in rig.problems.pop()
