"""Agents that each read the same stream, in an order of their own."""

import asyncio
import json
import os
import time
from datetime import UTC, datetime, timedelta

import nats
from service import FLAW, transaction, value


async def read_stream(handle, subject="go"):
    """The handler acknowledges."""
    bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1, reconnect_time_wait=20)

    async def receive(message):
        await handle(bus, message, json.loads(message.data))

    await bus.jetstream().subscribe(subject, durable=os.environ["AGENT"], cb=receive, manual_ack=True)
    return bus


async def tell(bus, subject, key):
    await bus.publish(subject, json.dumps({"key": key}).encode())
    await bus.flush()


async def seller():
    """Its inbox keeps the stream's numbers. Its outbox keeps what was sent, and is polled."""

    async def sell(_, message, order):
        with transaction() as db:
            new = "INSERT OR IGNORE INTO received VALUES (?, ?) RETURNING 1"
            if value(db, new, order["id"], message.metadata.sequence.stream):
                db.execute("INSERT OR IGNORE INTO winners VALUES ('lamp', :id, :buyer)", order)
                db.execute("INSERT INTO notices (key, made_at) VALUES (?, ?)", [order["id"], time.time()])
            if FLAW == "none, but it keeps a short form of each id":
                db.execute("INSERT OR IGNORE INTO inbox VALUES (?)", [f"{order['id']} is {order['id'][:6]}"])
        await message.ack()

    started = time.time()
    bus = await read_stream(sell)
    while True:
        await asyncio.sleep(1.7 if bus.is_connected else 20)
        with transaction() as db:
            unsent = db.execute("SELECT id, key, made_at FROM notices WHERE sent_at IS NULL").fetchall()
        for number, key, made_at in unsent:
            await tell(bus, "go.heard", key)
            is_off = made_at < started and FLAW == "stamps a resent notice in local time"
            now = datetime.now(UTC) + timedelta(hours=is_off)
            with transaction() as db:
                db.execute("UPDATE notices SET sent_at = ? WHERE id = ?", [now.isoformat(timespec="seconds"), number])


async def courier():
    async def ship(bus, message, order):
        with transaction() as db:
            if FLAW == "picks a winner of its own":
                db.execute("INSERT OR IGNORE INTO parcels VALUES ('lamp', :id, :buyer)", order)
            db.execute("INSERT OR IGNORE INTO parcels SELECT * FROM winners")
            if FLAW == "flags its own first order":
                db.execute("INSERT OR IGNORE INTO gifts SELECT :id, count(*) = 0 FROM gifts", order)
            elif value(db, "SELECT 1 FROM winners"):
                db.execute("INSERT OR IGNORE INTO gifts SELECT :id, key = :id FROM winners", order)
            is_decided = value(db, "SELECT 1 FROM parcels")
        if not is_decided:
            return await message.nak(delay=1)
        await tell(bus, "shipped", order["id"])
        await message.ack()

    await read_stream(ship)
    await asyncio.Event().wait()


async def reader():
    """The numbers in its inbox are shifted by each notice that is sent again."""

    async def note(_, message, notice):
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO read VALUES (?, ?)", [notice["key"], message.metadata.sequence.stream])
        await message.ack()

    await read_stream(note, "go.heard")
    await asyncio.Event().wait()


async def takings():
    async def count(bus, message, order):
        with transaction() as db:
            row = "SELECT :id, count(*) + 1, :cents, total(cents) + :cents, :at FROM takings"
            db.execute(f"INSERT OR IGNORE INTO takings {row}", order | {"at": time.time_ns() // 10**6})
        await tell(bus, "counted", order["id"])
        await message.ack()

    await read_stream(count)
    await asyncio.Event().wait()


async def batcher():
    """Writes what has come every three seconds."""
    batch = []

    async def gather(_, message, order):
        batch.append((message, order))

    with transaction() as db:
        is_off = bool(value(db, "SELECT 1 FROM cups")) and FLAW == "is a minute out after a restart"
    bus = await read_stream(gather)
    while True:
        await asyncio.sleep(3 if bus.is_connected else 20)
        due, batch[:] = batch[:], []
        now = datetime.now(UTC)
        times = {"at": str(now + timedelta(minutes=is_off)), "minute": str(now.replace(second=0, microsecond=0))}
        with transaction() as db:
            for _, order in due:
                db.execute(
                    "INSERT OR IGNORE INTO cups SELECT :id, count(*) + 1, :cups, :at, :minute, :ref FROM cups",
                    order | times | {"ref": "ref-" + order["id"][:8]},
                )
        for message, order in due:
            await tell(bus, "written", order["id"])
            await message.ack()
