"""Three ordinary nats-py agents. They know nothing of the tests."""

import asyncio
import json
import os
import signal
import sqlite3
import uuid
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

import nats
from nats.aio.client import Client
from nats.aio.msg import Msg

TOO_HOT = 35


async def connect() -> Client:
    """Waits for the broker, however long it is away."""
    return await nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1)


async def messages(bus: Client, subject: str, queue: str = "") -> AsyncIterator[Msg]:
    """Until SIGTERM. What has come by then is still handled, and what that publishes is sent."""
    subscription = await bus.subscribe(subject, queue=queue)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, lambda: asyncio.create_task(subscription.drain()))
    async for message in subscription.messages:
        yield message
    await bus.drain()


def follow(message: Msg, kind: str, author: str = "") -> dict[str, Any]:
    """The event that the one in `message` causes. A second copy gives the same id, so it is saved once."""
    cause = json.loads(message.data)
    own_id = uuid.uuid5(uuid.UUID(cause["id"]), kind + author)
    ids = {"id": str(own_id), "air_id": cause.get("air_id", cause["id"]), "cause_id": cause["id"]}
    return ids | {"kind": kind, "celsius": cause["celsius"]}


def save(event: dict[str, Any]) -> None:
    with closing(sqlite3.connect(os.environ["DB_PATH"])) as db, db:
        db.execute("INSERT OR IGNORE INTO events VALUES (:id, :kind, :air_id, :cause_id, :celsius)", event)


async def thermometer() -> None:
    bus = await connect()
    async for message in messages(bus, "greenhouse.air"):
        reading = follow(message, "reading", author=os.environ["INSTANCE"])
        save(reading)
        await bus.publish("greenhouse.reading", json.dumps(reading).encode())


async def alarm() -> None:
    bus = await connect()
    async for message in messages(bus, "greenhouse.reading"):
        event = follow(message, "alarm")
        if event["celsius"] > TOO_HOT:
            await bus.publish("greenhouse.alarm", json.dumps(event).encode())


async def logbook() -> None:
    bus = await connect()
    async for message in messages(bus, "greenhouse.alarm", queue="logbook"):
        save(follow(message, "entry"))
