"""On a signal, it puts COUNT messages into JetStream and takes them out again, in the way that SHAPE names."""

import asyncio
import os
import sqlite3
from contextlib import closing

import nats
from nats.js import JetStreamContext

COUNT = int(os.environ["COUNT"])


async def fetched(stream: JetStreamContext) -> int:
    for _ in range(COUNT):
        await stream.publish("work.plain", b"x")
    return await fetch_all(stream)


async def queued(stream: JetStreamContext) -> int:
    """A work queue, in which each message has a subject and an id of its own."""
    await stream.delete_stream("WORK")
    await stream.add_stream(name="WORK", subjects=["work.>"], retention="workqueue")
    for number in range(COUNT):
        await stream.publish(f"work.{number}", b"x", headers={"Nats-Msg-Id": str(number)})
    return await fetch_all(stream)


async def fetch_all(stream: JetStreamContext) -> int:
    subscription, taken = await stream.pull_subscribe("work.>", "fetcher"), 0
    while taken < COUNT:
        for message in await subscription.fetch(100):
            await message.ack()
            taken += 1
    return taken


async def pushed(stream: JetStreamContext) -> int:
    for _ in range(COUNT):
        await stream.publish("work.plain", b"x")
    subscription = await stream.subscribe("work.>", durable="taker", manual_ack=True)
    for _ in range(COUNT):
        await (await subscription.next_msg(timeout=30)).ack()
    return subscription.delivered


async def main() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])

    async def work(_: object) -> None:
        taken = await {"fetched": fetched, "queued": queued, "pushed": pushed}[os.environ["SHAPE"]](bus.jetstream())
        with closing(sqlite3.connect(os.environ["DATABASE"])) as db, db:
            db.execute("INSERT INTO batches (taken) VALUES (?)", [taken])

    await bus.subscribe("begin", cb=work)
    await asyncio.Event().wait()
