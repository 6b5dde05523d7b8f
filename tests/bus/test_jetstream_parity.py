"""The in-memory JetStream against the nats-server that it models. Both get the same requests, valid or not.

After each step, every answer, delivery and advisory has to be the same, and so does the state of every stream and
consumer. For a long run, with another seed:

    SIMMATRIX_TESTS_EXAMPLES=3000 SIMMATRIX_TESTS_SEED=7 pytest -s tests/bus/test_jetstream_parity.py
"""

import os
import re
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from simmatrix_bdd import load_contract
from simmatrix_bdd.backends.process.server import LocalBroker
from simmatrix_bdd.bus.nats.memory.consumers.unacked import Unacked
from simmatrix_bdd.bus.nats.memory.jetstream.headers import with_headers
from simmatrix_bdd.bus.nats.protocol.wire import Publish, Subscribe, Unsubscribe
from simmatrix_bdd.predict.flow import flow_of
from tests.bus import jetstream_draws as draws
from tests.bus.jetstream_sides import Answer, Real, Simulated, call, differences
from tests.support.needs import need_modelled_server
from tests.support.projects import ROOT

EXAMPLES = int(os.environ.get("SIMMATRIX_TESTS_EXAMPLES", "150"))
SEED = int(os.environ.get("SIMMATRIX_TESTS_SEED", "0"))
REPLAYS = 3
JETSTREAM = {"jetstream": {}}
NOT_MODELLED = re.compile(
    "the setting (sealed|rate_limit_bps) of|the replay policy original|the header Nats-TTL|max_bytes in a pull"
    "|a change of a stream's retention|a consumer that delivers into a stream|covers a server's own messages"
    "|an update that takes away a consumer's filter|the last message on a subject whose newest was removed"
)
"""The only refusals that the drawn requests may meet."""


class Comparison:
    """Plays each step on both sides."""

    def __init__(self, broker, flow, tally):
        self.broker, self.tally = broker, tally
        self.ours, self.real = Simulated(flow), Real(broker)
        self.script = []
        """Each step, with what the simulator made of it."""

    def play(self, step):
        """Returns the answer, if one came."""
        self.tally["steps"] += 1
        self.ours.act(step)
        expected = self.ours.view()
        if self.ours.refusals:  # it must have changed nothing, or the next step will differ
            assert NOT_MODELLED.search(self.ours.refusals.pop())
            self.tally["refusals"] += 1
            return None
        self.script.append((step, expected))
        found = self._differences(self.script[-1:])
        if found and not any(self._agrees_on_replay() for _ in range(REPLAYS)):
            steps = [repr(step)[:400] for step, _ in self.script]
            pytest.fail("\n".join(["The two differ after:", *steps, *found]), pytrace=False)
        self.tally["deliveries"] += sum(
            each[1].startswith("$JS.ACK") for own in expected["got"].values() for each in own
        )
        return next((answer[-1] for answer in expected["got"].get("reply", ())), None)

    def _differences(self, script):
        for step, expected in script:
            self.real.act(step)
            if found := differences(expected, self.real.view_once_it_is(expected)):
                return found
        return []

    def _agrees_on_replay(self):
        """A server's threads race, so some steps have several outcomes. The simulator's has to be one of them.

        The server is a new one, since deleted consumers leave traces in its list of subscriptions.
        """
        self.tally["replays"] += 1
        self.close()
        Real(self.broker).close(())  # empties it, so that the next one recovers nothing
        self.broker.kill()
        self.broker.start(JETSTREAM)
        self.real = Real(self.broker)
        return not self._differences(self.script)

    def close(self):
        self.real.close({step.sid for step, _ in self.script if isinstance(step, Subscribe)})


class Both(RuleBasedStateMachine):
    def __init__(self, comparison):
        super().__init__()
        self.comparison, self.play = comparison, comparison.play
        self.streams, self.consumers = {}, {}
        """The settings that were last taken, as a base for updates."""
        self.subscribed = set()
        self.published = 0

    def teardown(self):
        self.comparison.close()

    def put_stream(self, verb, name, config):
        if "config" in (self.play(call(f"STREAM.{verb}.{name}", config)) or {}):
            self.streams[name] = config

    def put_consumer(self, stream, name, config, address="CREATE.{stream}.{name}", request=None):
        body = {"stream_name": stream, "config": config} | (request or {})
        subject = "CONSUMER." + address.format(stream=stream, name=name)
        if "config" in (self.play(call(subject, body)) or {}):
            self.consumers[stream, name] = config

    def consumer_base(self, stream, name):
        usual = {"durable_name": name, "ack_policy": "explicit", "ack_wait": draws.HOUR}
        return self.consumers.get((stream, name), usual | {"inactive_threshold": draws.HOUR})

    @initialize(
        kind=draws.stream_kinds,
        options=draws.stream_options,
        backlog=st.lists(draws.subjects, max_size=4),
        consumer=draws.consumer_options,
        batch=st.integers(0, 4),
    )
    def begin(self, kind, options, backlog, consumer, batch):
        self.toggle_subscription(("inbox.1.>", ""))
        self.create_stream("S", kind, options)
        self.publish(backlog)
        self.create_consumer("S", "one", consumer)
        if batch and self.consumers:
            self.read_from("S", "one", batch)

    @rule(name=st.sampled_from("ST"), kind=draws.stream_kinds, options=draws.stream_options)
    def create_stream(self, name, kind, options):
        self.put_stream("CREATE", name, {"name": name, "subjects": [f"{name.lower()}.>"]} | kind | options)

    @rule(
        verb=st.sampled_from(["UPDATE", "UPDATE", "CREATE"]),
        name=st.sampled_from("SST"),
        change=draws.stream_options | draws.stream_flaws,
    )
    def change_stream(self, verb, name, change):
        self.put_stream(verb, name, self.streams.get(name, {"name": name}) | change)

    @rule(stream=draws.stream_names, name=draws.consumer_names, options=draws.consumer_options)
    def create_consumer(self, stream, name, options):
        self.put_consumer(stream, name, self.consumer_base(stream, name) | options)

    @rule(name=draws.consumer_names, change=draws.consumer_changes)
    def update_consumer(self, name, change):
        self.create_consumer("S", name, change)

    @rule(
        name=draws.consumer_names,
        flaws=draws.consumer_flaws,
        address=draws.consumer_addresses,
        request=draws.consumer_requests,
    )
    def ask_for_odd_consumer(self, name, flaws, address, request):
        config = self.consumer_base("S", name) | flaws
        if address == "CREATE.{stream}" and not config.get("name"):
            config["name"] = name  # or else the server would draw one
        self.put_consumer("S", name, config, address, request)

    @rule(what=st.sampled_from(["CONSUMER.DELETE.S.one", "CONSUMER.DELETE.S.two"] * 3 + ["STREAM.DELETE.T"]))
    def delete(self, what):
        self.play(call(what))
        self.consumers.pop(tuple(what.split(".")[2:]), None)

    @rule(kind=draws.stream_kinds, options=draws.stream_options)
    @precondition(lambda self: self.published > 10)
    def replace_stream(self, kind, options):
        self.play(call("STREAM.DELETE.S"))
        self.consumers.clear()
        self.published = 0
        self.create_stream("S", kind, options)

    @rule(subjects=st.lists(draws.subjects, min_size=1, max_size=3))
    def publish(self, subjects):
        for subject in subjects:
            self.publish_with_headers(subject, None)

    @rule(subject=draws.subjects, headers=draws.headers)
    def publish_with_headers(self, subject, headers):
        self.published += 1
        block = with_headers(b"", headers) if headers else b""
        self.play(Publish(subject, "reply", block, b"x" * (self.published % 5)))

    @rule(subscription=draws.subscriptions)
    def toggle_subscription(self, subscription):
        subject, queue = subscription
        sid = f"{subject}/{queue}"
        self.play(Unsubscribe(sid) if sid in self.subscribed else Subscribe(subject, queue, sid))
        self.subscribed ^= {sid}

    @rule(stream=draws.stream_names, name=draws.consumer_names, body=draws.pulls, inbox=st.sampled_from("1112"))
    def pull(self, stream, name, body, inbox):
        self.play(call(f"CONSUMER.MSG.NEXT.{stream}.{name}", body, f"inbox.{inbox}.{stream}.{name}"))

    @precondition(lambda self: self.consumers)
    @rule(data=st.data(), batch=st.integers(1, 5))
    def read(self, data, batch):
        self.read_from(*data.draw(st.sampled_from(sorted(self.consumers))), batch)

    def read_from(self, stream, name, batch):
        """In the way that suits the consumer, so that there is something to acknowledge."""
        config = self.consumers[stream, name]
        subject, queue = config.get("deliver_subject"), config.get("deliver_group", "")
        if not subject:
            self.pull(stream, name, {"batch": batch}, "1")
        elif f"{subject}/{queue}" not in self.subscribed:
            self.toggle_subscription((subject, queue))

    @precondition(lambda self: self.comparison.ours.deliveries)
    @rule(data=st.data(), words=st.lists(draws.words, min_size=1, max_size=4))
    def answer(self, data, words):
        """Any delivery, also one that was answered before, or whose consumer has gone."""
        deliveries = self.comparison.ours.deliveries
        for word in words:
            lane = data.draw(st.sampled_from(sorted(deliveries)))
            age = data.draw(st.integers(1, min(6, len(deliveries[lane]))))
            self.play(Answer(lane, len(deliveries[lane]) - age, word))

    @precondition(lambda self: self.consumers)
    @rule(data=st.data(), subjects=st.lists(draws.subjects, max_size=3), words=st.lists(draws.words, max_size=3))
    def work(self, data, subjects, words):
        """Hypothesis leaves some rules out of each example, and few would have all of these three."""
        self.publish(subjects)
        self.read(data, batch=3)
        if self.comparison.ours.deliveries:
            self.answer(data, words)

    @rule(request=st.tuples(st.just("PURGE"), draws.purges) | st.tuples(st.just("MSG.DELETE"), draws.deletions))
    def remove_messages(self, request):
        self.play(call(f"STREAM.{request[0]}.S", request[1]))

    @rule(request=draws.questions | st.tuples(draws.lookup_calls, draws.lookups))
    def ask(self, request):
        self.play(call(*request))


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """Makes a comparison on an empty server."""
    flow = flow_of(load_contract(ROOT / "simmatrix.yaml"))
    broker = LocalBroker(1, need_modelled_server(), tmp_path_factory.mktemp("server"))
    with ExitStack() as stack:
        stack.callback(broker.kill)
        broker.start(JETSTREAM)
        yield lambda tally: Comparison(broker, flow, tally)


def test_both_do_the_same(compare):
    tally = Counter()

    @seed(SEED)
    def machine():
        tally["examples"] += 1
        return Both(compare(tally))

    chosen = settings(
        max_examples=EXAMPLES,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # to shrink would take many waits for what never comes
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=chosen)
    print(dict(tally))
    assert tally["deliveries"] > tally["examples"]


def test_a_simulator_that_forgets_to_settle_is_found_out(compare, monkeypatch):
    monkeypatch.setattr(Unacked, "settle_one", lambda self, seq: None)
    monkeypatch.setattr(f"{__name__}.REPLAYS", 1)
    both = Both(compare(Counter()))
    both.begin({}, {}, ["s.a"], {}, 1)
    with pytest.raises(pytest.fail.Exception, match="num_ack_pending: simulated 1, real 0"):
        both.play(Answer("inbox.1.>/ S one", 0, b"+ACK"))
    both.teardown()
