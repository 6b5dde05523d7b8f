"""Three ordinary nats-py agents."""

import asyncio
import json
import os
import signal
import sqlite3
import uuid
from contextlib import closing

import nats


def save(sql, *rows):
    with closing(sqlite3.connect(os.environ["DB_PATH"])) as db, db:
        db.executemany(sql, rows)


async def serve(subject, handle, unfinished=()):
    async def on_message(message):
        try:
            await handle(bus, json.loads(message.data))
        except (ValueError, KeyError, TypeError) as error:
            print(f"ignored a message: {error!r}")

    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    bus = await nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1)
    subscription = await bus.subscribe(subject, cb=on_message)
    await stopping.wait()
    await subscription.drain()
    await asyncio.gather(*unfinished)
    await bus.close()


async def report(bus, subject, kind, cause):
    event = cause | {"id": str(uuid.uuid4()), "kind": kind, "parent": cause["id"]}
    save("INSERT INTO events VALUES (:id, :kind, :root, :parent)", event)
    await bus.publish(subject, json.dumps(event).encode())


async def sensor():
    async def sample(bus, air):
        origin = {"root": air["id"], "room": air["room"], "sensor": os.environ["NAME"]}
        await report(bus, "fire.sample", "sample", air | origin)

    await serve("fire.air", sample)


async def smoke():
    async def examine(bus, sample):
        if sample["soot"] > 5:
            await report(bus, "fire.smoke", "smoke.found", sample)

    print("smoke is listening")
    await serve("fire.sample", examine)


async def panel():
    grounds, timers = [], []

    async def ring(bus, room):
        await asyncio.sleep(float(os.environ["WINDOW"]))
        alarm = {"id": str(uuid.uuid4()), "room": room}
        save("INSERT INTO alarms VALUES (:id, :room)", alarm)
        save("INSERT INTO grounds VALUES (?, ?, ?)", *[(alarm["id"], *ground) for ground in grounds])
        grounds.clear()
        await bus.publish("fire.alarm", json.dumps(alarm).encode())

    async def collect(bus, finding):
        room, ground = finding["room"], (finding["kind"], finding["sensor"])
        if not grounds:
            timers.append(asyncio.create_task(ring(bus, room)))
        grounds.append(ground)

    await serve("fire.smoke", collect, timers)
