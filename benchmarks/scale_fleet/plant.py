"""Nine plain nats-py agents."""

import asyncio
import json
import os
import sqlite3
import uuid
from collections.abc import Awaitable, Callable
from contextlib import closing

import nats

INSTANCE = os.environ["INSTANCE"]


def relay(consumes: str, produces: str) -> Callable[[], Awaitable[None]]:
    async def main() -> None:
        bus = await nats.connect(os.environ["NATS_URL"])
        async for message in (await bus.subscribe(consumes)).messages:
            event = {"gauge": INSTANCE} | json.loads(message.data) | {"kind": INSTANCE.rpartition("-")[0]}
            await bus.publish(produces, json.dumps(event).encode())

    return main


heat = relay("plant.tick", "plant.reading.heat")
shake = relay("plant.tick", "plant.reading.shake")
smoother = relay("plant.reading.shake", "plant.smoothed")
overheat = relay("plant.reading.heat", "plant.finding.overheat")
wear = relay("plant.smoothed", "plant.finding.wear")
drift = relay("plant.reading.*", "plant.finding.drift")
pager = relay("plant.incident", "plant.page")
tickets = relay("plant.incident", "plant.ticket")


async def incidents() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    findings = await bus.subscribe("plant.finding.*")
    async for first in findings.messages:
        await asyncio.sleep(1)
        messages = [first, *[await findings.next_msg() for _ in range(findings.pending_msgs)]]
        incident, events = uuid.uuid4().hex, [json.loads(message.data) for message in messages]
        with closing(sqlite3.connect(os.environ["DB_PATH"])) as db, db:
            db.executemany("INSERT INTO findings VALUES (?, ?, ?)", [(incident, e["kind"], e["gauge"]) for e in events])
        await bus.publish("plant.incident", json.dumps({"id": incident}).encode())
