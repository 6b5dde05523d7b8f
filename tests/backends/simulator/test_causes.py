"""In-process, the cause of a message is the delivery that its sender was working on, however the work was passed on.

All deliveries have the same payload and come in one instant. They differ only in a header, which says how long the
agent takes and which it repeats in its answer. So neither ids in payloads nor order could tell the causes.
"""

import textwrap

import pytest

from simmatrix_bdd import SimFleet
from tests.support.projects import Project

DELAYS = ["0.3", "0.1", "0.4", "0.2"]
SOURCE = f"""
import asyncio, os
import nats

async def serve():
    bus, held = await nats.connect(os.environ["BUS"]), []
    async for request in (await bus.subscribe("echo")).messages:
        held.append(request)
        if len(held) == {len(DELAYS)}:
            for request in held:
                await request.respond(b"")

async def main():
    bus = await nats.connect(os.environ["BUS"])
    async for _ in (await bus.subscribe("go")).messages:
        for delay in {DELAYS}:
            await bus.publish("job", b"same", headers={{"delay": delay}})
"""
WORKER = """
import asyncio, os, time
import nats

async def main():
    bus = await nats.connect(os.environ["BUS"])
    loop, tasks = asyncio.get_running_loop(), []
    def spawn(work):
        tasks.append(asyncio.create_task(work))
    def delay_of(message):
        return message.headers["delay"]
    async def answer(delay):
        await bus.publish("done", b"same", headers={{"delay": delay}})
    async def slowly(delay):
        await asyncio.sleep(float(delay))
        await answer(delay)
{}
    await asyncio.Event().wait()
"""
BY_CALLBACK = """
async def handle(message):
    delay = delay_of(message)
{}
await bus.subscribe("job", cb=handle)
"""
SORTING = """
queue = asyncio.{}
async def work():
    await asyncio.sleep(0.1)
    while True:
        await answer({})
spawn(work())
"""


def callback(body, before=""):
    return textwrap.dedent(before) + BY_CALLBACK.format(textwrap.indent(textwrap.dedent(body), "    "))


WAYS = {
    "a task": callback("spawn(slowly(delay))"),
    "a timer": callback("loop.call_later(float(delay), lambda: spawn(answer(delay)))"),
    "one write": callback(
        "loop.call_later(float(delay), spawn, together(delay))",
        "barrier = asyncio.Barrier(4)\nasync def together(delay):\n await barrier.wait()\n await answer(delay)",
    ),
    "to_thread": callback(
        """
        def job():
            time.sleep(float(delay))
            asyncio.run_coroutine_threadsafe(slowly(delay), loop)
        spawn(asyncio.to_thread(job))
        """
    ),
    "an executor": callback("loop.run_in_executor(None, asyncio.run_coroutine_threadsafe, slowly(delay), loop)"),
    "messages": 'async for message in (await bus.subscribe("job")).messages:\n spawn(slowly(delay_of(message)))',
    "next_msg": 'jobs = await bus.subscribe("job")\nwhile True:\n spawn(slowly(delay_of(await jobs.next_msg(99))))',
    "a stack": callback("await queue.put(delay)", SORTING.format("LifoQueue()", "await queue.get()")),
    "a queue with a timeout": callback(
        "queue.put_nowait(delay)", SORTING.format("PriorityQueue()", "await asyncio.wait_for(queue.get(), 99)")
    ),
    "a queue of messages": callback(
        "queue.put_nowait(message)", SORTING.format("LifoQueue()", "delay_of(await queue.get())")
    ),
    "a worker that the first message starts": callback(
        "queue.put_nowait(delay)\nif not tasks: spawn(work())",
        SORTING.format("LifoQueue()", "await queue.get()").replace("spawn(work())", ""),
    ),
    "a list of messages": callback(
        "held.append(message)",
        """
        held = []
        async def work():
            while True:
                await asyncio.sleep(0.1)
                if held and (message := held.pop()).data:
                    await answer(delay_of(message))
        spawn(work())
        """,
    ),
    "a pool": callback(
        "spawn(use(delay))",
        """
        pool = asyncio.Queue()
        pool.put_nowait(object())
        async def use(delay):
            await asyncio.sleep(float(delay))
            connection = await pool.get()
            await answer(delay)
            pool.put_nowait(connection)
        """,
    ),
    "a pool that handlers fill": callback(
        "spawn(use(delay))",
        """
        pool = asyncio.Queue()
        async def use(delay):
            await asyncio.sleep(float(delay))
            pool.put_nowait(object() if pool.empty() else await pool.get())
            await answer(delay)
        """,
    ),
    "a request": callback(
        "spawn(ask(delay))", 'async def ask(delay):\n await bus.request("echo", timeout=9)\n await slowly(delay)'
    ),
    "a request with an inbox of its own": callback(
        "spawn(ask(delay))",
        """
        async def ask(delay):
            replies = await bus.subscribe(inbox := bus.new_inbox())
            await bus.publish("echo", reply=inbox)
            await replies.next_msg(9)
            await slowly(delay)
        """,
    ),
}
FASTSTREAM = """
import asyncio, os
from faststream import FastStream, Header
from faststream.nats import NatsBroker, NatsResponse

broker = NatsBroker(os.environ["BUS"])

@broker.subscriber("job", max_workers=4)
@broker.publisher("done")
async def handle(body: bytes, delay: str = Header()):
    await asyncio.sleep(float(delay))
    return NatsResponse(b"same", headers={"delay": delay})

async def main():
    await FastStream(broker).run()
"""


def history_of(folder, worker):
    agents = {
        "source": {"consumes": "go", "produces": "job", "python": "source:main"},
        "worker": {"consumes": "job", "produces": "done", "needs": "echo", "python": "worker:main"},
        "echo": {"serves": "echo", "python": "source:serve"},
    }
    project = Project.toy(folder, agents, bus={"quiet": "2s"}).write("source.py", SOURCE).write("worker.py", worker)
    with SimFleet(project.contract) as fleet:
        fleet.signal()
    return fleet.history


def delay_in(entry):
    return entry.headers.partition(b"delay: ")[2].split()[0].decode()


def answers_and_causes(history):
    answers = [message for message in history.published if message.subject == "done"]
    causes = [history.cause_of(message) for message in answers]
    assert {cause.subject for cause in causes} == {"job"}
    return list(map(delay_in, answers)), list(map(delay_in, causes))


@pytest.mark.parametrize("way", WAYS)
def test_an_answer_is_caused_by_the_delivery_that_it_answers(tmp_path, way):
    worker = WORKER.format(textwrap.indent(WAYS[way], "    "))
    answers, causes = answers_and_causes(history_of(tmp_path, worker))
    assert sorted(answers) == sorted(DELAYS) and answers != DELAYS
    assert causes == answers


def test_faststream_workers(tmp_path):
    answers, causes = answers_and_causes(history_of(tmp_path, FASTSTREAM))
    assert causes == answers == sorted(DELAYS)


def test_a_callback_that_passes_some_messages_over(tmp_path):
    worker = WORKER.format(textwrap.indent(callback("if delay < '0.3': await answer(delay)"), "    "))
    assert answers_and_causes(history_of(tmp_path, worker)) == (["0.1", "0.2"],) * 2


def test_a_reply_that_waits_for_a_later_request_is_caused_by_its_own(tmp_path):
    worker = WORKER.format(textwrap.indent(WAYS["a request"], "    "))
    history = history_of(tmp_path, worker)
    replies = [message for message in history.published if message.instance == "echo-1"]
    assert [history.cause_of(reply).reply for reply in replies] == [reply.subject for reply in replies]
    requests = [message for message in history.published if message.subject == "echo"]
    assert [delay_in(history.cause_of(request)) for request in requests] == DELAYS
