"""JSON columns, a cache, retries, a random choice and heartbeats."""

import asyncio
import json
import os
import random
import time

import nats
from service import FLAW, is_new, listen, post, send_outbox, serve, transaction, value

prices = {}


async def price_of(bus, item):
    while item not in prices:
        try:
            answer = json.loads((await bus.request("price", json.dumps({"item": item}).encode(), timeout=1)).data)
            prices[item] = answer["cents"]
        except nats.errors.Error:
            await asyncio.sleep(random.uniform(0.1, 0.2))
    return prices[item]


async def add(bus, event):
    with transaction() as db:
        if is_new(db, event) or FLAW == "adds the item again":
            db.execute("INSERT INTO todo VALUES (?)", [json.dumps(event)])
        elif FLAW == "ships again":
            db.execute("INSERT INTO shipments SELECT key, ?, cents FROM shipments", [random.choice("ABC")])
        elif FLAW == "charges for the copy":
            db.execute("UPDATE shipments SET cents = 2 * cents, courier = ?", [random.choice("ABC")])
        elif FLAW == "tells of a copy as if it were free":
            post(db, "added", key=event["id"], cents=0)


async def finish(bus):
    with transaction() as db:
        left = db.execute("SELECT rowid, event FROM todo").fetchall()
    for number, text in left:
        event = json.loads(text)
        cents = await price_of(bus, event["item"])
        with transaction() as db:
            if value(db, "DELETE FROM todo WHERE rowid = ? AND event = ? RETURNING 1", number, text):
                put_in_basket(db, event, cents)
    await send_outbox(bus)


def put_in_basket(db, event, cents):
    basket = json.loads(value(db, "SELECT content FROM baskets"))
    basket["items"].append({"key": event["id"], "item": event["item"], "cents": cents})
    basket["by_item"][event["item"]] = basket["by_item"].get(event["item"], 0) + 1
    db.execute("UPDATE baskets SET content = ?", [json.dumps(basket)])
    db.execute(
        "INSERT OR IGNORE INTO shipments SELECT ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM shipments WHERE key = ?)",
        [event["id"], random.choice("ABC"), cents, event["id"]],
    )
    post(db, "added", key=event["id"], cents=cents)


async def basket():
    await listen({"go": add}, finish)
    while True:
        with transaction() as db:
            beat = "INSERT INTO alive VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET at = excluded.at, beats = beats + 1"
            db.execute(beat, [os.environ["ME"], time.time()])
            db.execute("INSERT INTO beats (instance, at) VALUES (?, ?)", [os.environ["ME"], time.time()])
        await asyncio.sleep(45)


async def pricer():
    async def answer(_, question):
        return {"cents": 100 * len(question["item"])}

    await serve({"price": answer}, after=None)
