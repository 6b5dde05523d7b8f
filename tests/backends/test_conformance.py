"""What SimFleet relies on, held on every backend."""

import signal
import sqlite3
from contextlib import closing

import pytest

from simmatrix_bdd.bus.nats.protocol.subscription import Subscription
from simmatrix_bdd.rule_chain import Rule
from tests.support.rig import ALL, REAL

A, B, C = "puppet-1", "puppet-2", "puppet-3"
everywhere = pytest.mark.parametrize("backend", ALL)


def on(entries, subject):
    return [entry for entry in entries if entry.subject == subject]


@everywhere
def test_the_history_says_who_sent_and_who_got_each_message(rig):
    awkward = '\x00\xff\r\n"\\x41\\ ] \xc3\xa9 \xe2\x80\xa8 %s'
    with rig.case(1, 1, 2) as show:
        show.publish(1, "news", b"from the harness")
        show.hears(C, "from the harness")
        show.do(A, "publish", "news", awkward, 1, {"Trace": "7"})
        show.do(A, "publish", "news", "")
        show.do(A, "publish", "news", "0123456789", 50_000)
        show.until(
            lambda: len(on(show.history.delivered, "news")) == 12 and len(on(show.history.published, "news")) == 3
        )

    payloads = [awkward.encode("latin-1"), b"", b"0123456789" * 50_000]
    sent = on(show.history.published, "news")
    assert [(message.instance, message.payload) for message in sent] == [(A, payload) for payload in payloads]
    assert sent[0].headers == b"NATS/1.0\r\nTrace: 7\r\n\r\n"
    for name in (A, B, C):
        got = [message for message in on(show.history.delivered, "news") if message.instance == name]
        assert [message.payload for message in got] == [b"from the harness", *payloads]
        assert got[1].headers == sent[0].headers
        assert 0 <= got[0].time <= got[1].time <= show.world.now()


@everywhere
def test_subscriptions_are_each_instances_own_and_observing_answers_no_request(rig):
    with rig.case(1, 1, 2) as show:
        show.subscribe(B, "work.*", "workers")
        assert set(show.world.subscriptions(B)) == {
            Subscription("news"),
            Subscription(f"do.{B}"),
            Subscription("work.*", "workers"),
        }
        assert show.subjects(A) == {"news", f"do.{A}"}
        assert show.do(C, "request", "nobody.serves.this") == "NoRespondersError"


@everywhere
def test_once_linked_nothing_is_lost_to_a_new_remote_subscription(rig):
    with rig.case(1, 2, 3) as show:
        for number in range(15):
            show.subscribe(C, f"topic.{number}")
            show.publish(2, f"topic.{number}", b"first")
            assert show.hears(C, "first", f"topic.{number}") == ["first"]


@everywhere
@pytest.mark.parametrize("host", [1, 3])
def test_a_cut_loses_messages_both_ways_and_spares_each_side(rig, host):
    with rig.case(1, 2, 3) as show:
        alone, other = (A, C) if host == 1 else (C, A)
        show.world.cut(host)
        show.ready()
        show.do(alone, "publish", "news", "inside")
        show.do(B, "publish", "news", "outside")
        show.hears(alone, "inside")
        show.hears(other, "outside")
        assert show.do(B, "request", f"do.{alone}") == "NoRespondersError"
        show.subscribe(alone, "made.while.cut")

        show.world.reconnect(host)
        show.ready()
        show.do(B, "publish", "news", "to it")
        assert show.hears(alone, "to it") == ["inside", "to it"]
        show.hears(other, "to it")
        show.do(alone, "publish", "news", "from it")
        assert show.hears(other, "from it") == ["outside", "to it", "from it"]
        show.publish(2, "made.while.cut", b"arrives")
        show.hears(alone, "arrives", "made.while.cut")


@everywhere
def test_a_queue_group_goes_on_when_a_remote_member_is_killed(rig):
    with rig.case(1, 2, 3) as show:
        show.subscribe(B, "work", "workers")
        show.subscribe(C, "work", "workers")
        show.world.kill(B)
        assert show.ended(B) == -signal.SIGKILL
        show.ready()
        for number in range(10):
            show.do(A, "publish", "work", str(number))
        assert show.hears(C, "9", "work") == list("0123456789")


@everywhere
def test_the_ways_to_end_and_to_start_again(rig):
    with rig.case(1, 1, 1) as show:
        world = show.world
        show.do(A, "on_sigterm", 0)
        show.do(B, "on_sigterm", None)
        assert [world.exit_status(name) for name in (A, B, C)] == [None] * 3
        for name in (A, B, C):
            world.terminate(name)
        assert (show.ended(A), show.ended(C)) == (0, -signal.SIGTERM)
        show.until(lambda: "got SIGTERM" in world.output(B))
        assert world.exit_status(B) is None

        show.publish(1, "news", b"missed")
        show.hears(B, "missed")
        show.start(A)
        show.publish(1, "news", b"again")
        assert show.hears(A, "again") == ["again"]
        assert world.output(A).count(f"{A} starts") == 2
        show.tell(A, "exit", 3)
        assert show.ended(A) == 3


@everywhere
def test_a_case_leaves_nothing_for_the_next(rig):
    with rig.case(1, 2) as show:
        show.do(A, "store", "first case")
        show.do(A, "write", "$FILES/left", "behind")
        assert show.do(B, "read", "$FILES/left") == "behind"
        assert show.notes() == ["first case"]
        show.world.cut(2)
        show.world.pause(B)
    show.world.close()
    assert f"{A} starts" in show.world.output(A)

    with rig.case(1, 2) as show:
        assert show.notes() == []
        assert show.do(A, "read", "$FILES/left") == "FileNotFoundError"
        assert show.do(A, "variable", "TEXT") == "$HOME ${X} 'a\" \\n é"
        show.do(A, "publish", "news", "linked")
        assert show.hears(B, "linked") == ["linked"]


@everywhere
def test_a_paused_instance_keeps_its_subscriptions_and_catches_up(rig):
    with rig.case(1, 1) as show:
        show.world.pause(A)
        show.publish(1, "news", b"held")
        show.hears(B, "held")
        show.do(B, "store", "a round trip later")
        assert show.heard(A) == []
        assert "news" in show.subjects(A)
        show.world.resume(A)
        assert show.hears(A, "held") == ["held"]


@everywhere
@pytest.mark.parametrize("host", [1, 2])
def test_clients_find_a_restarted_broker_at_the_same_address(rig, host):
    with rig.case(1, 2, 3) as show:
        show.world.restart_broker(host)
        show.ready(A, B, C)
        for sender in (A, B):
            show.do(sender, "publish", "news", sender)
            for name in (A, B, C):
                show.hears(name, sender)
        show.until(lambda: [message.instance for message in on(show.history.published, "news")] == [A, B])


@pytest.mark.parametrize(("saver", "restorer"), [*zip(ALL, [*ALL[1:], ALL[0]], strict=True)])
def test_what_one_backend_saves_another_restores(rigs, tmp_path, saver, restorer):
    with rigs(saver).case(1) as show:
        show.do(A, "store", "saved")
        show.do(A, "write", "$FILES/model.txt", "weights")
        show.world.save(tmp_path)
    assert {file.name for file in (tmp_path / "files").iterdir()} - {"home"} == {"fleet.db", "model.txt"}

    with rigs(restorer).case(1, restore=tmp_path) as show:
        assert show.notes() == ["saved"]
        show.do(A, "store", "since")
        assert show.notes() == ["saved", "since"]
        assert show.do(A, "read", "$FILES/model.txt") == "weights"
    with closing(sqlite3.connect(tmp_path / "files/fleet.db")) as saved:
        assert saved.execute("SELECT uid FROM notes").fetchall() == [("saved",)]


@pytest.mark.parametrize("backend", REAL)
def test_reads_are_consistent_while_an_agent_writes_without_a_break(rig):
    counts = {table: f"SELECT count(*) FROM {table}" for table in ("notes", "verdicts")}
    seen = []

    def read_often_enough():
        tables = show.world.stores.usual.read(counts)
        assert tables["notes"].rows == tables["verdicts"].rows
        seen.append(tables["notes"].rows[0][0])
        return len(set(seen)) > 4

    with rig.case(1) as show:
        show.do(A, "scribble")
        show.until(read_often_enough)
        assert show.world.stores.usual.damage() == []
    assert seen == sorted(seen)


@everywhere
def test_a_rule_decides_what_the_broker_gets_over_restarts(rig):
    class DoubleTheSecondLate(Rule):
        instances = (A,)

        def on_message(self, outgoing):
            if outgoing.message.payload == b"second":
                outgoing.pass_on()
                outgoing.later(0.05, outgoing.pass_on)

    with rig.case(1, 2) as show:
        show.chain.add(rule := DoubleTheSecondLate())
        show.world.kill(A)
        show.ended(A)
        show.start(A)
        show.do(A, "publish", "news", "first")
        show.do(A, "publish", "news", "second")
        show.until(lambda: len(show.heard(B)) == 2)
        show.chain.remove(rule)
        show.do(A, "publish", "news", "third")
        assert show.hears(B, "third") == ["second", "second", "third"]
        show.until(lambda: [m.payload for m in show.history.published] == [b"second", b"second", b"third"])


@everywhere
def test_a_message_that_a_rule_has_delayed_arrives_although_its_sender_has_died(rig):
    class Delay(Rule):
        instances = (A,)

        def on_message(self, outgoing):
            outgoing.later(1.5, outgoing.pass_on)

    with rig.case(1, 2) as show:
        show.chain.add(Delay())
        show.do(A, "publish", "news", "late")
        show.until(lambda: show.history.intercepted)
        show.world.kill(A)
        show.ended(A)
        assert show.hears(B, "late") == ["late"]


@everywhere
def test_a_message_can_be_handed_to_one_instance_alone(rig):
    with rig.case(1, 1) as show:
        assert show.deliver(A, "news", b"only you")
        assert not show.deliver(A, "unheard.of", b"nobody")
        show.publish(1, "news", b"all")
        assert (show.hears(A, "all"), show.hears(B, "all")) == (["only you", "all"], ["all"])
