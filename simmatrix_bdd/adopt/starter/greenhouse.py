"""Three ordinary nats-py agents. They know nothing of the tests."""

import json
import os
import sqlite3
import uuid
from contextlib import closing
from typing import Any

import nats
from nats.aio.msg import Msg

TOO_HOT = 35


def follow(message: Msg, kind: str) -> dict[str, Any]:
    """A new event, caused by the one in `message`."""
    cause = json.loads(message.data)
    ids = {"id": str(uuid.uuid4()), "air_id": cause.get("air_id", cause["id"]), "cause_id": cause["id"]}
    return ids | {"kind": kind, "celsius": cause["celsius"]}


def save(event: dict[str, Any]) -> None:
    with closing(sqlite3.connect(os.environ["DB_PATH"])) as db, db:
        db.execute("INSERT INTO events VALUES (:id, :kind, :air_id, :cause_id, :celsius)", event)


async def thermometer() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    air = await bus.subscribe("greenhouse.air")
    async for message in air.messages:
        reading = follow(message, "reading")
        save(reading)
        await bus.publish("greenhouse.reading", json.dumps(reading).encode())


async def alarm() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    readings = await bus.subscribe("greenhouse.reading")
    async for message in readings.messages:
        event = follow(message, "alarm")
        if event["celsius"] > TOO_HOT:
            await bus.publish("greenhouse.alarm", json.dumps(event).encode())


async def logbook() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    alarms = await bus.subscribe("greenhouse.alarm", queue="logbook")
    async for message in alarms.messages:
        save(follow(message, "entry"))
