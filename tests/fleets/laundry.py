"""A counter takes a bag and a washer washes it, in each of the styles that a contract with no flow has to cope with.

STYLE chooses one, and its timers take PAUSE seconds. With FORGETFUL, a bag that comes twice is washed twice.
"""

import asyncio
import contextlib
import json
import os
import sqlite3
import time
import urllib.request

import nats

STYLE, PAUSE = os.environ["STYLE"], float(os.environ["PAUSE"])
DURABLE = STYLE in ("retry", "batch", "poller", "no-ack", "poison")


def execute(sql, *values):
    with contextlib.closing(sqlite3.connect(os.environ["DB"])) as db, db:
        return db.execute(sql, values).fetchall()


def wash(bag):
    if os.environ.get("FORGETFUL") or not execute("SELECT 1 FROM log WHERE bag = ?", bag):
        execute("INSERT INTO log VALUES ('washed', ?)", bag)
    if STYLE == "restock":
        execute("UPDATE washers SET seen = seen - 1")
    if STYLE == "heartbeat" and os.environ.get("MISCOUNTS"):
        execute("INSERT INTO washers VALUES (2, 'loads', 1) ON CONFLICT DO UPDATE SET seen = seen + 1")


async def counter():
    bus = await nats.connect(os.environ["BUS"])

    async def take(message):
        bag = json.loads(message.data)["bag"]
        if STYLE in ("outbox", "expiry"):
            execute("INSERT INTO outbox VALUES (?)", bag)
        elif STYLE != "idle":
            await bus.publish(f"bags.{bag}.taken", json.dumps({"bag": bag, "rinses": 3}).encode())

    await bus.subscribe("door", cb=take)
    while True:
        await asyncio.sleep(PAUSE)
        if STYLE == "restock":
            execute("UPDATE washers SET seen = seen + 10")
        if STYLE == "self-test":
            await bus.publish("bags.0.taken", json.dumps({"bag": None, "at": time.time()}).encode())
        for (bag,) in execute("DELETE FROM outbox RETURNING bag"):
            await bus.publish(f"bags.{bag}.taken", json.dumps({"bag": bag}).encode())


async def washer():
    bus = await nats.connect(os.environ["BUS"])

    async def handle(message):
        job = json.loads(message.data)
        if STYLE in ("slow", "dies-late"):
            await asyncio.sleep(PAUSE)
        if STYLE == "dies-late":
            os._exit(3)
        if STYLE in ("raises", "poison"):
            raise KeyError("soap")
        if STYLE == "retry" and message.metadata.num_delivered == 1:
            return await message.nak(delay=PAUSE)
        if STYLE == "endless" or (STYLE == "cycle" and job["rinses"]):
            await asyncio.sleep(PAUSE / 3)
            return await bus.publish(message.subject, json.dumps(job | {"rinses": job["rinses"] - 1}).encode())
        if job["bag"]:
            wash(job["bag"])
        if STYLE == "expiry":
            unclaimed = "UPDATE log SET kind = 'given away' WHERE bag = ?"
            asyncio.get_running_loop().call_later(7 * PAUSE, execute, unclaimed, job["bag"])
        while STYLE == "stirs":
            await asyncio.sleep(PAUSE / 3)
            execute("UPDATE washers SET seen = ?", time.time())
        if DURABLE and STYLE != "no-ack":
            await message.ack()

    if STYLE == "late-start":
        await asyncio.sleep(PAUSE)
    if STYLE in ("batch", "poller"):
        await pull(await bus.jetstream().pull_subscribe("bags.>", "washers"), handle)
    elif DURABLE:
        await bus.jetstream().subscribe("bags.>", "washers", cb=handle, manual_ack=True)
    else:
        await bus.subscribe("bags.*.taken", "washers", cb=handle)
    await (beat(bus) if STYLE == "heartbeat" else asyncio.Event().wait())


async def pull(consumer, handle):
    while True:
        with contextlib.suppress(TimeoutError):
            for message in await consumer.fetch(10, timeout=PAUSE if STYLE == "batch" else 0.2):
                await handle(message)
        await asyncio.sleep(PAUSE if STYLE == "poller" else 0)


async def beat(bus):
    await bus.publish("hello", str(os.getpid()).encode())
    while True:
        await asyncio.sleep(PAUSE)
        await bus.publish(f"alive.{os.getpid()}", str(time.time()).encode())
        execute("UPDATE washers SET seen = ? WHERE id = 1", time.time())
        execute("INSERT INTO log VALUES ('beat', ?)", time.time())
        await asyncio.to_thread(lambda: urllib.request.urlopen(os.environ["MONITOR"] + "/ping").close())
