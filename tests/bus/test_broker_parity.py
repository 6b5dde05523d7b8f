"""The in-memory broker against the real nats-server: the real client, or raw bytes, must see the same from both."""

import asyncio
from contextlib import ExitStack, asynccontextmanager, suppress

import nats
import pytest

from simmatrix_bdd.backends.process.server import LocalBroker, find_server
from tests.support.memory_brokers import RawClient, memory_brokers
from tests.support.rig import need_backend


class MemorySocket(asyncio.Protocol):
    def __init__(self, brokers):
        self.brokers = brokers

    def connection_made(self, transport):
        self.client = RawClient(self.brokers, 1, transport.write, transport.close)

    def data_received(self, data):
        self.client.receive(data)

    def connection_lost(self, error):
        self.client.close()


@pytest.fixture(scope="module")
def real_port(tmp_path_factory):
    need_backend("process")
    broker = LocalBroker(1, find_server(), tmp_path_factory.mktemp("broker"))
    with ExitStack() as stack:
        stack.callback(broker.kill)
        broker.start({})
        yield broker.client_port


def on_both(real_port, conversation):
    async def talk():
        loop = asyncio.get_running_loop()
        brokers = memory_brokers()
        async with (
            await loop.create_server(lambda: MemorySocket(brokers), "127.0.0.1", 0) as server,
            asyncio.timeout(60),
        ):
            seen = await conversation(server.sockets[0].getsockname()[1]), await conversation(real_port)
            while brokers.clients:
                await asyncio.sleep(0)
            return seen

    return asyncio.run(talk())


@asynccontextmanager
async def clients(port, count=2, **options):
    connected = [await nats.connect(f"nats://127.0.0.1:{port}", **options) for _ in range(count)]
    try:
        yield connected
    finally:
        for client in connected:
            await client.close()


async def barrier(*connected):
    for client in connected:
        await client.flush(30)
        await client.flush(30)  # the first PING can overtake buffered commands


async def taken(subscription):
    return [await subscription.next_msg() for _ in range(subscription.pending_msgs)]


async def wildcards(port):
    async with clients(port) as (sender, receiver):
        patterns = ("a", "a.*", "a.>", "*.b", ">", "a.*.c", "é.*")
        subscriptions = {pattern: await receiver.subscribe(pattern) for pattern in patterns}
        await barrier(receiver)
        for subject in ("a", "a.b", "a.b.c", "A.b", "ab", "é.x"):
            await sender.publish(subject)
        await barrier(sender, receiver)
        return {pattern: " ".join(m.subject for m in await taken(each)) for pattern, each in subscriptions.items()}


async def bodies(port):
    async with clients(port) as (sender, receiver):
        subscription = await receiver.subscribe("s")
        await barrier(receiver)
        await sender.publish("s", b"\r\nPUB s 0\r\n\xff", reply="back", headers={"Key": "a: b"})
        await sender.publish("s", b"", headers={"Only": "headers"})
        await sender.publish("s", bytes(sender.max_payload))
        await barrier(sender, receiver)
        return [(m.data[:20], len(m.data), m.reply, m.headers) for m in await taken(subscription)]


async def queue_groups(port):
    async with clients(port) as (sender, receiver):
        joined = [("jobs.*", "q"), ("jobs.new", "q"), ("jobs.new", "other"), ("jobs.new", "")]
        subscriptions = [await receiver.subscribe(subject, queue) for subject, queue in joined]
        await barrier(receiver)
        for _ in range(60):
            await sender.publish("jobs.new")
        await barrier(sender, receiver)
        first, second, *others = (subscription.pending_msgs for subscription in subscriptions)
        return first + second, first > 0 and second > 0, others


async def unsubscribing(port):
    async with clients(port) as (sender, receiver):
        limited, gone = await receiver.subscribe("s"), await receiver.subscribe("s")
        await limited.unsubscribe(limit=2)
        await gone.unsubscribe()
        await barrier(receiver)
        for _ in range(5):
            await sender.publish("s")
        await barrier(sender, receiver)
        return receiver.stats["in_msgs"]


async def requests(port):
    async def outcome(client, subject, **options):
        try:
            return (await client.request(subject, b"ping", **options)).data
        except nats.errors.Error as error:
            return type(error).__name__

    async def answer(message):
        await message.respond(message.data.upper())

    async with clients(port) as (caller, server):
        await server.subscribe("served", cb=answer)
        await server.subscribe("silent")
        await barrier(server)
        return [
            await outcome(caller, "served", timeout=30),
            await outcome(caller, "served", timeout=30, old_style=True),
            await outcome(caller, "unserved", timeout=30),
            await outcome(caller, "silent", timeout=0.05),
        ]


async def echoes(port):
    heard = []
    for no_echo in (False, True):
        async with clients(port, 1, no_echo=no_echo) as (client,):
            subscription = await client.subscribe("s")
            await client.publish("s")
            await barrier(client)
            heard.append(subscription.pending_msgs)
    return heard


CONVERSATIONS = {
    wildcards: {
        "a": "a",
        "a.*": "a.b",
        "a.>": "a.b a.b.c",
        "*.b": "a.b A.b",
        ">": "a a.b a.b.c A.b ab é.x",
        "a.*.c": "a.b.c",
        "é.*": "é.x",
    },
    bodies: [
        (b"\r\nPUB s 0\r\n\xff", 12, "back", {"Key": "a: b"}),
        (b"", 0, "", {"Only": "headers"}),
        (bytes(20), 1024 * 1024, "", None),
    ],
    queue_groups: (60, True, [60, 60]),
    unsubscribing: 2,
    requests: [b"PING", b"PING", "NoRespondersError", "TimeoutError"],
    echoes: [1, 0],
}


@pytest.mark.parametrize("conversation", CONVERSATIONS, ids=lambda conversation: conversation.__name__)
def test_the_real_client_sees_the_same(real_port, conversation):
    assert on_both(real_port, conversation) == (CONVERSATIONS[conversation],) * 2


QUIET = b'CONNECT {"verbose":false}\r\n'
RAW = {
    "verbose": (b"CONNECT {}\r\nSUB s 1\r\nUNSUB 1\r\nPUB s 0\r\n\r\n", b"+OK\r\n" * 4 + b"PONG\r\n"),
    "lower case and tabs": (QUIET + b"sub\ts  1\r\npub s 2\r\nhi\r\n", b"MSG s 1 2\r\nhi\r\nPONG\r\n"),
    "a sid used twice": (QUIET + b"SUB s 1\r\nSUB s 1\r\nPUB s 0\r\n\r\n", b"MSG s 1 0\r\n\r\nPONG\r\n"),
    "a star inside a token": (QUIET + b"SUB a* 1\r\nPUB ab 0\r\n\r\nPUB a* 0\r\n\r\n", b"MSG a* 1 0\r\n\r\nPONG\r\n"),
    "an unknown sid": (QUIET + b"UNSUB 9\r\n", b"PONG\r\n"),
    "a bad subject": (QUIET + b"SUB a..b 1\r\n", b"-ERR 'Invalid Subject'\r\nPONG\r\n"),
    "an unknown verb": (QUIET + b"HELLO\r\n", b"-ERR 'Unknown Protocol Operation'\r\n"),
    "too large": (QUIET + b"PUB s 1048577\r\n", b"-ERR 'Maximum Payload Violation'\r\n"),
}


@pytest.mark.parametrize("name", RAW)
def test_raw_bytes_get_the_same_answer(real_port, name):
    sent, expected = RAW[name]

    async def conversation(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await reader.readline()
        writer.write(sent + b"PING\r\n")
        answer = b""
        with suppress(ConnectionError):
            while not answer.endswith(b"PONG\r\n") and (line := await reader.readline()):
                answer += line
        writer.close()
        return answer

    assert on_both(real_port, conversation) == (expected, expected)
