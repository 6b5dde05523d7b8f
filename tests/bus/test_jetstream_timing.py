"""What JetStream does by the clock, and what the state machine does not draw. Real servers have to say the same.

`process` is the nats-server on PATH, which is 2.9.10 in CI. `modelled` is the version that the simulator follows.
"""

import os
from itertools import product
from pathlib import Path

import pytest

from simmatrix_bdd import CannotTell
from tests.support.needs import need_modelled_server
from tests.support.probes import indented, probe_project
from tests.support.runs import BOTH, run, said_on

TOP = """
    from nats.js.api import ConsumerConfig as Config

    async def arrivals(sub, count, answer=None):
        '''In quarters of two seconds since the first, until there are so many or none comes.'''
        times = []
        try:
            while len(times) < count:
                message = await sub.next_msg(3)
                times.append(time.monotonic())
                if answer:
                    await answer(message)
        except nats.errors.TimeoutError:
            pass
        return [round((each - times[0]) * 2) for each in times]

    async def error_of(work):
        try:
            await work
        except Exception as error:
            return type(error).__name__
    """
BEGIN = "js = bus.jetstream()\nawait js.add_stream(name='S', subjects=['s.*'])\nawait js.publish('s.a', b'1')\n"
CASES = {
    "ack_wait and max_deliver": (
        "found = await arrivals(await js.subscribe('s.a', config=Config(ack_wait=1, max_deliver=2)), 3)",
        [0, 2],
    ),
    "backoff": (
        "found = await arrivals(await js.subscribe('s.a', config=Config(backoff=[0.5, 1.5], max_deliver=3)), 3)",
        [0, 1, 4],
    ),
    "a nak with a delay": (
        "found = await arrivals(await js.subscribe('s.a'), 2, lambda message: message.nak(delay=1))",
        [0, 2],
    ),
    "in progress": (
        """
        async def work(message):
            if message.metadata.num_delivered == 1:
                await asyncio.sleep(1)
                await message.in_progress()
        found = await arrivals(await js.subscribe('s.a', config=Config(ack_wait=1.5)), 2, work)
        """,
        [0, 5],
    ),
    "fetch": (
        """
        sub = await js.pull_subscribe('s.a', 'puller')
        got = await sub.fetch(5, timeout=1)
        found = [len(got), await error_of(sub.fetch(1, timeout=0.3))]
        """,
        [1, "TimeoutError"],
    ),
    "an ephemeral consumer goes": (
        """
        sub = await js.subscribe('s.a', inactive_threshold=0.2)
        found = [len(await js.consumers_info('S'))]
        await sub.unsubscribe()
        while await js.consumers_info('S'):
            await asyncio.sleep(0.1)
        """,
        [1],
    ),
    "the duplicate window": (
        """
        await js.add_stream(name='T', subjects=['t'], duplicate_window=0.5)
        send = lambda: js.publish('t', b'', headers={'Nats-Msg-Id': 'x'})
        found = [(await send()).seq, (await send()).seq]
        await asyncio.sleep(1.5)
        found.append((await send()).seq)
        """,
        [1, 1, 2],
    ),
    "a value expires": (
        """
        bucket = await js.create_key_value(bucket='B', ttl=0.5)
        await bucket.put('k', b'1')
        found = [await bucket.keys()]
        await asyncio.sleep(1.5)
        found.append(await error_of(bucket.get('k')))
        """,
        [["k"], "KeyNotFoundError"],
    ),
    "an advisory for a dead letter": (
        """
        dead = await bus.subscribe('$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.>')
        await arrivals(await js.subscribe('s.a', config=Config(ack_wait=0.2, max_deliver=1)), 1)
        found = json.loads((await dead.next_msg(9)).data)['stream_seq']
        """,
        1,
    ),
    "the object store": (
        """
        store = await js.create_object_store('files')
        await store.put('one', b'x' * 300_000)
        found = len((await store.get('one')).data)
        """,
        300_000,
    ),
    "a bucket": (
        """
        bucket = await js.create_key_value(bucket='B', history=3, direct=True)
        await bucket.create('k', b'1')
        found = [await error_of(bucket.create('k', b'2')), await error_of(bucket.update('k', b'2', last=7))]
        await bucket.put('gone', b'1')
        await bucket.update('k', b'2', last=1)
        watcher = await bucket.watchall()
        found.append([entry and entry.revision for entry in [await watcher.updates(9) for _ in range(3)]])
        await bucket.purge('gone')
        await bucket.delete('k')
        found.append([(await watcher.updates(9)).operation for _ in range(2)])
        found.append([entry.revision for entry in await bucket.history('k')])
        """,
        ["KeyWrongLastSequenceError", "KeyWrongLastSequenceError", [2, 3, None], ["PURGE", "DEL"], [1, 3, 5]],
    ),
    "settings that a server refuses": (
        """
        found = [
            await error_of(js.add_stream(name='T', subjects=['t.>', 't.x'])),
            await error_of(js.add_stream(name='T', storage='disk')),
            await error_of(js.add_consumer('S', durable_name='c', opt_start_seq=1)),
            await error_of(js.add_consumer('S', durable_name='c', deliver_subject='s.back')),
        ]
        """,
        ["ServerError", "BadRequestError", "BadRequestError", "BadRequestError"],
    ),
    "a heartbeat over half of the timeout": (
        """
        sub = await js.pull_subscribe('s.a', 'c')
        found = [await error_of(sub.fetch(1, timeout=9, heartbeat=5)), len(await sub.fetch(1, timeout=9, heartbeat=4))]
        """,
        ["APIError", 1],
    ),
    "only the consumer's queue group sets it going": (
        """
        await js.add_consumer('S', durable_name='c', deliver_subject='_INBOX.c', deliver_group='ours')
        await bus.subscribe('_INBOX.c', 'theirs')
        await bus.flush()
        found = [(await js.consumer_info('S', 'c')).num_pending]
        found.append((await (await bus.subscribe('_INBOX.c', 'ours')).next_msg(9)).subject)
        """,
        [1, "s.a"],
    ),
    "an ack after the last try": (
        """
        await js.add_stream(name='T', subjects=['t'], retention='workqueue')
        await js.publish('t', b'')
        dead = await bus.subscribe('$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.T.c')
        message = await (await js.subscribe('t', durable='c', config=Config(ack_wait=0.1, max_deliver=2))).next_msg(9)
        found = [json.loads((await dead.next_msg(9)).data)['deliveries'], (await js.stream_info('T')).state.messages]
        await message.ack_sync()
        while (await js.stream_info('T')).state.messages:
            await asyncio.sleep(0.05)
        """,
        [2, 1],
    ),
    "advisories in a stream": (
        """
        await js.add_stream(name='EVENTS', subjects=['$JS.EVENT.ADVISORY.CONSUMER.*.S.*'])
        events = await js.subscribe('$JS.EVENT.ADVISORY.CONSUMER.*.S.*', stream='EVENTS')
        sub = await js.pull_subscribe('s.a', 'c')
        await (await sub.fetch(1))[0].nak()
        await (await sub.fetch(1))[0].term()
        seen = [await events.next_msg(9) for _ in range(3)]
        found = [[each.subject.split('.')[4], json.loads(each.data).get('consumer_seq')] for each in seen]
        """,
        [["CREATED", None], ["MSG_NAKED", 1], ["MSG_TERMINATED", 2]],
    ),
    "heartbeats until a pull expires": (
        """
        await js.add_consumer('S', durable_name='c', filter_subject='s.b')
        inbox = await bus.subscribe('_INBOX.c')
        asked = {'batch': 2, 'expires': 10**9, 'idle_heartbeat': 4 * 10**8}
        await bus.publish('$JS.API.CONSUMER.MSG.NEXT.S.c', json.dumps(asked).encode(), '_INBOX.c')
        found = [(await inbox.next_msg(9)).headers['Status'] for _ in range(3)]
        """,
        ["100", "100", "408"],
    ),
    "errors": (
        """
        found = [
            await error_of(js.publish('nowhere', b'')),
            await error_of(js.add_stream(name='S', subjects=['other'])),
            await error_of(js.consumer_info('S', 'none')),
            await error_of(js.key_value('none')),
        ]
        """,
        ["NoStreamResponseError", "BadRequestError", "NotFoundError", "BucketNotFoundError"],
    ),
}
CASES_OF_2_10 = {
    "a wider filter does not go back": (
        """
        await js.add_consumer('S', durable_name='c', filter_subject='s.b')
        sub = await js.pull_subscribe_bind('c', 'S')
        await error_of(sub.fetch(1, timeout=0.3))
        await js.add_consumer('S', durable_name='c', filter_subject='s.*')
        await js.publish('s.a', b'2')
        found = (await sub.fetch(1, timeout=9))[0].data.decode()
        """,
        "2",
    ),
    "as many waits as tries": (
        """
        add = lambda tries: js.add_consumer('S', durable_name='c', max_deliver=tries, backoff=[1, 2])
        found = [await error_of(add(1)), await error_of(add(2))]
        """,
        ["BadRequestError", None],
    ),
    "several filters, and metadata": (
        """
        await js.publish('s.b', b'')
        await js.publish('s.c', b'')
        info = await js.add_consumer('S', durable_name='c', filter_subjects=['s.a', 's.c'], metadata={'for': 'us'})
        got = await (await js.pull_subscribe_bind('c', 'S')).fetch(2)
        found = [info.config.metadata, [each.subject for each in got], str(bus.connected_server_version)]
        """,
        [{"for": "us"}, ["s.a", "s.c"], "<nats server v2.10.27>"],
    ),
    "a backoff adds to the delay of a nak": (
        """
        sub = await js.subscribe('s.a', config=Config(backoff=[0.5, 1]))
        found = await arrivals(sub, 3, lambda message: message.nak(delay=0.5))
        """,
        [0, 1, 3],
    ),
    "a shorter ack_wait holds for what is pending": (
        """
        add = lambda wait: js.add_consumer('S', durable_name='c', deliver_subject='_INBOX.c', ack_wait=wait)
        await add(600)
        found = await arrivals(await bus.subscribe('_INBOX.c'), 2, lambda _: add(0.5))
        """,
        [0, 1],
    ),
    "a message expires before its ack": (
        """
        await js.add_stream(name='T', subjects=['t'], max_age=0.5)
        ended = await bus.subscribe('$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.T.*')
        await js.subscribe('t')
        await js.publish('t', b'')
        found = json.loads((await ended.next_msg(9)).data)['reason']
        """,
        "Unacknowledged message was deleted",
    ),
    "flow control stalls a client that does not answer": (
        """
        for _ in range(4):
            await js.publish('s.b', b'x' * 900_000)
        inbox = await bus.subscribe('_INBOX.c')
        config = Config(filter_subject='s.b', deliver_subject='_INBOX.c', flow_control=True, idle_heartbeat=0.3)
        await js.add_consumer('S', config)
        seen = [await inbox.next_msg(9) for _ in range(5)]
        await bus.publish(seen[4].headers['Nats-Consumer-Stalled'])
        while not seen[-1].data:
            seen[5:] = [await inbox.next_msg(9)]
        found = [(each.headers or {}).get('Description') for each in seen]
        """,
        [None, None, "FlowControl Request", None, "Idle Heartbeat", None],
    ),
}


def using(folder, code, **bus):
    handle = f"{BEGIN}{indented(code, 0)}\nawait say(found)"
    return probe_project(
        folder, handle, top=TOP, bus={"jetstream": True, "watch": "0s", "ignore": ["s.*", "t", "nowhere"]} | bus
    )


@pytest.mark.parametrize(
    ("case", "backend"), [*product(CASES, [*BOTH, "modelled"]), *product(CASES_OF_2_10, ["in-process", "modelled"])]
)
def test_all_say_the_same_of(tmp_path, monkeypatch, case, backend):
    if backend == "modelled":
        monkeypatch.setenv("PATH", str(Path(need_modelled_server()).parent), prepend=os.pathsep)
        backend = "process"
    code, expected = (CASES | CASES_OF_2_10)[case]
    assert said_on(backend, using(tmp_path, code)) == [expected]


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        ("js.add_stream(name='M', mirror=nats.js.api.StreamSource('S'))", "the setting mirror of a stream"),
        ("js.subscribe('s.a', config=Config(rate_limit_bps=8))", "the setting rate_limit_bps of a consumer"),
        ("js.publish('s.a', b'', headers={'Nats-TTL': '1s'})", "the header Nats-TTL"),
        ("bus.request('$JS.API.STREAM.SNAPSHOT.S')", "STREAM.SNAPSHOT"),
        ("js.add_stream(name='M', placement=nats.js.api.Placement(tags=['eu']))", "the setting placement"),
        ("js.publish('s.a', b'', headers={'Nats-Trace-Dest': 'x'})", "the header Nats-Trace-Dest"),
        ("bus.request('$JS.API.INFO', headers={'Nats-Required-Api-Level': '1'})", "the header Nats-Required"),
        ("bus.request('$JS.API.STREAM.PURGE.S', json.dumps({'older': 1}).encode())", "older in a request"),
        ("bus.subscribe('$JS.EVENT.>')", "the advisory .JS.EVENT.ADVISORY.API"),
        ("bus.subscribe('$JS.EVENT.ADVISORY.STREAM.QUORUM_LOST.S')", "the advisory .*QUORUM_LOST"),
        ("js.add_stream(name='M', subjects=['$JS.EVENT.METRIC.>'])", "the advisory .JS.EVENT.METRIC"),
    ],
)
def test_what_is_missing_is_named_even_if_the_agent_gets_by(tmp_path, use, feature):
    with pytest.raises(CannotTell, match=f"a-1 needs .*{feature}.*@process"):
        run(using(tmp_path, f"found = await error_of({use})"))


@pytest.mark.parametrize("backend", BOTH)
def test_a_broker_without_jetstream_says_so(tmp_path, backend):
    handle = "await say(await error_of(bus.jetstream().account_info()))"
    assert said_on(backend, probe_project(tmp_path, handle, top=TOP)) == ["ServiceUnavailableError"]


PULLER = """
    import json, os, sqlite3, nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        versions = await bus.jetstream().pull_subscribe("go", "a", config=nats.js.api.ConsumerConfig(ack_wait=1))
        db = sqlite3.connect(os.environ["DB"], isolation_level=None)
        while True:
            try: (message,) = await versions.fetch(1, timeout=2)
            except TimeoutError: continue
            db.execute("UPDATE latest SET version = max(version, :version)", json.loads(message.data))
            await bus.publish("out", b"1")
            await message.ack()
    """


def puller(folder, **keys):
    signal = {"subject": "go", "payload": {"version": "{{ seq }}"}}
    bus = {"jetstream": True, "streams": {"S": ["go"]}}
    project = probe_project(
        folder, agent={"durable": True}, signal=signal, bus=bus, database={"schema": "s.sql"}, **keys
    )
    return project.write("probe.py", PULLER).write("s.sql", "CREATE TABLE latest AS SELECT 0 AS version;")


def test_the_inputs_of_an_agent_that_pulls_one_at_a_time_can_swap(tmp_path):
    project = puller(tmp_path, survives="reordering").generate()
    assert "1 scenario passed" in project.behave("--tags=@survives").out
    done = project.edit("probe.py", "max(version, :version)", ":version").behave("--tags=@survives")
    assert "a does not survive its input 2" in done.out


def test_a_run_names_the_agent_that_never_acknowledges(tmp_path):
    project = puller(tmp_path).edit("probe.py", "await message.ack()", "pass").generate()
    project.edit(
        "probe.py", 'await bus.publish("out", b"1")', 'message.metadata.num_delivered > 1 or await bus.publish("out")'
    )
    assert "JetStream kept delivering a message to a," in project.behave("--tags=@ci and @healthy").out
