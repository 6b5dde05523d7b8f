"""An archivist with a job in several steps. ON_SIGTERM says how it stops, and ORDER what it does first."""

import asyncio
import json
import os
import signal
import sqlite3
from contextlib import closing

import nats

ON_SIGTERM, ORDER = os.environ["ON_SIGTERM"], os.environ["ORDER"]
IS_DURABLE = os.environ["DURABLE"] == "True"


def sql(statement, *values):
    with closing(sqlite3.connect(os.environ["DB"])) as db, db:
        return db.execute(statement, values).fetchall()


async def file(bus, message):
    key = json.loads(message.data)["id"]
    with closing(sqlite3.connect(os.environ["DB"])) as db, db:
        db.execute("INSERT INTO rows VALUES (?, 'archivist')", [key])
        if ORDER == "publishes first":
            await bus.publish("filed", message.data)
            await bus.flush()
    if ORDER != "publishes first":
        await bus.publish("filed", message.data)
    if IS_DURABLE:
        await message.ack()


async def archivist():
    bus = await nats.connect(os.environ["BUS"])
    stopping, idle = asyncio.Event(), asyncio.Lock()
    if ON_SIGTERM != "dies":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)

    async def handle(message):
        async with idle:
            await asyncio.sleep(0.3)
            if stopping.is_set() and ON_SIGTERM == "hands it back":
                return await message.nak(delay=1) if IS_DURABLE else None
            await file(bus, message)
            if stopping.is_set() and ON_SIGTERM == "exits without a flush":
                os._exit(0)

    if IS_DURABLE:
        await bus.jetstream().subscribe("go", durable="archivist", cb=handle, manual_ack=True)
    else:
        await bus.subscribe("go", cb=handle)
    await stopping.wait()
    async with idle:
        await bus.drain()


async def indexer():
    """Looks a moment after it was told."""
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("filed")).messages:
        await asyncio.sleep(0.05)
        key = json.loads(message.data)["id"]
        if sql("SELECT 1 FROM rows WHERE id = ?", key):
            sql("INSERT INTO rows VALUES (?, 'indexer')", key)
