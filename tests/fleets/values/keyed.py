"""A call to an outside service under an idempotency key, for a signal that is a request."""

import asyncio
import json
import os
import urllib.request
import uuid

from service import FLAW, post, send_outbox, serve, transaction, value

later = set()


def accept(event):
    with transaction() as db:
        db.execute("INSERT OR IGNORE INTO payments (key, cents) VALUES (?, ?)", [event["id"], event["cents"]])


async def take(_, event):
    if FLAW == "answers before it commits":
        later.add((event["id"], event["cents"]))
    else:
        accept(event)
    return {"ok": True}


def charge(key, cents):
    headers = {"Idempotency-Key": str(uuid.uuid4()) if FLAW == "draws a key for each try" else key}
    request = urllib.request.Request(f"{os.environ['BANK']}/charges", json.dumps({"cents": cents}).encode(), headers)
    with urllib.request.urlopen(request) as answer:
        return json.load(answer)["id"]


async def finish(bus):
    while later:
        await bus.flush()
        await bus.flush()  # nats-py may send the first one's ping ahead of the answer
        key, cents = later.pop()
        accept({"id": key, "cents": cents})
    with transaction() as db:
        left = db.execute("SELECT key, cents FROM payments WHERE charge IS NULL").fetchall()
    for key, cents in left:
        made = await asyncio.to_thread(charge, key, cents)
        with transaction() as db:
            if value(db, "UPDATE payments SET charge = ? WHERE key = ? AND charge IS NULL RETURNING 1", made, key):
                post(db, "paid", key=key, charge=made)
    await send_outbox(bus)


async def payer():
    await serve({"go": take}, finish)


async def forgetful():
    """It has no outbox."""

    async def pay(bus, event):
        accept(event)
        await bus.publish("paid", json.dumps({"key": event["id"]}).encode())

    await serve({"go": pay}, after=None)


async def busy():
    """nats-py sends a flush's ping ahead of the publish before it. Here a slow socket widens that gap."""

    async def pay(_, event):
        accept(event)
        with transaction() as db:
            post(db, "paid", key=event["id"])

    async def send(bus):
        bus._transport.drain = lambda: asyncio.sleep(0.1)
        await bus.flush()
        await send_outbox(bus)

    await serve({"go": pay}, send)
