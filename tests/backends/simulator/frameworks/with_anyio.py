import json
import os

import anyio
import ledger
import nats


async def consume(handle):
    bus = await nats.connect(os.environ["BUS"])
    jobs = await bus.jetstream().subscribe("jobs.new", durable="clerk", manual_ack=True)
    async for message in jobs.messages:
        await handle(json.loads(message.data))
        await message.ack()


async def in_a_thread(job):
    await anyio.to_thread.run_sync(ledger.book, job)


async def serve():
    anyio.to_thread.current_default_thread_limiter().total_tokens = 1
    async with anyio.create_task_group() as group:
        group.start_soon(consume, in_a_thread if os.environ["HANDLER"] == "def" else ledger.book_async)


def main():
    anyio.run(serve)
