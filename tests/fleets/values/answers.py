"""Agents whose work shows in what they answer."""

import asyncio
import json
import os

import nats
from service import FLAW, post, serve, transaction, value

tasks = set()
latest = {}


async def counter():
    """It says how many orders the kitchen has finished, which need not be all that came before."""

    async def take(_, event):
        with transaction() as db:
            if value(db, "INSERT OR IGNORE INTO orders SELECT ?, count(*) + 1 FROM orders RETURNING 1", event["id"]):
                post(db, "ordered", key=event["id"])
            else:
                return {"error": "ordered already"}
        await asyncio.sleep(0.01)
        with transaction() as db:
            is_muddled = FLAW == "answers with the latest order"
            key = value(db, "SELECT key FROM orders ORDER BY ticket DESC") if is_muddled else event["id"]
            return {"key": key, "finished": value(db, "SELECT count(*) FROM brewed")}

    await serve({"go": take})


async def kitchen():
    async def brew(_, event):
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO brewed VALUES (:key)", event)

    await serve({"ordered": brew}, after=None)


async def gateway():
    bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1, reconnect_time_wait=20)

    async def answer(message):
        question = latest["question"] = json.loads(message.data)
        quote = json.loads((await bus.request("quote", message.data, timeout=5)).data)
        if FLAW == "remembers the question in a variable":
            question = latest["question"]
        await message.respond(json.dumps(quote | {"key": question["id"]}).encode())

    async def receive(message):
        tasks.add(asyncio.create_task(answer(message)))

    await bus.subscribe("go", "gateway", receive)
    await asyncio.Event().wait()


async def oracle():
    prices = {"tea": 650}

    async def on_disconnect():
        if FLAW == "loses its prices with its connection":
            prices.clear()

    async def quote(message):
        await message.respond(json.dumps({"cents": prices.get(json.loads(message.data)["item"], 0)}).encode())

    options = {"max_reconnect_attempts": -1, "reconnect_time_wait": 20, "disconnected_cb": on_disconnect}
    bus = await nats.connect(os.environ["BUS"], **options)
    await bus.subscribe("quote", "oracle", quote)
    await asyncio.Event().wait()
