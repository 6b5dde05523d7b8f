"""One instance whose two handlers share a count. It relies on each subject keeping its order."""

import asyncio
import json

from service import FLAW, serve, transaction, value


async def desk():
    async def lend(bus, event):
        await bus.publish("taken", json.dumps(event).encode())
        await asyncio.sleep(0.3)
        await bus.publish("returned", json.dumps(event).encode())

    await serve({"go": lend}, after=None)


def note(db, side, event):
    """Whether it is the next of its side."""
    last = value(db, "SELECT coalesce(max(number), 0) FROM moves WHERE side = ?", side)
    db.execute("INSERT INTO moves VALUES (?, ?)", [side, event["number"]])
    return event["number"] > last


async def take(_, event):
    with transaction() as db:
        count = value(db, "SELECT count FROM shelf")
    await asyncio.sleep(0.1)
    with transaction() as db:
        if FLAW != "writes back a stale count":
            count = value(db, "SELECT count FROM shelf")
        db.execute("UPDATE shelf SET count = ?", [count - note(db, "taken", event)])


async def put_back(_, event):
    with transaction() as db:
        db.execute("UPDATE shelf SET count = count + ?", [2 * note(db, "returned", event)])


async def shelf():
    await serve({"taken": take, "returned": put_back}, after=None)
