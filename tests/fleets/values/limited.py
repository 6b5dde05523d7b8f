"""Agents at the limits of what a claim can say."""

import json
import os
import random
from pathlib import Path

import nats
from service import FLAW, serve, transaction, value


async def shop():
    """It has twenty lamps. FLAW says what it does about the twenty-first order."""
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("go")).messages:
        order = json.loads(message.data)
        with transaction() as db:
            is_sold_out = FLAW and value(db, "SELECT count(*) FROM sales WHERE kind = 'sale'") >= 20
            if not is_sold_out and order["cents"]:
                db.execute("INSERT INTO sales VALUES (:id, 'sale')", order)
            elif FLAW == "notes it as turned down" or not order["cents"]:
                db.execute("INSERT INTO sales VALUES (:id, 'turned-down')", order)
        code = {"refuses it": "409", "fails": "500"}.get(FLAW) if is_sold_out else None
        await bus.publish(message.reply, b"{}", headers={"Nats-Service-Error-Code": code} if code else None)


async def sampler():
    """All that it does is left to chance."""

    async def sample(bus, event):
        with transaction() as db:
            for _ in range(random.randrange(1, 30)):
                db.execute("INSERT INTO sales VALUES (:id, 'sample')", event)
        await bus.publish("done", b"{}")

    await serve({"go": sample}, after=None)


async def sink():
    async def ignore(*_):
        pass

    await serve({"packed": ignore}, after=None)


async def cached():
    """Files stand for the keys of a cache that no case empties."""

    async def take(_, event):
        key = Path(os.environ["CACHE"], event["id"])
        if FLAW or not key.exists():
            key.touch()
            with transaction() as db:
                db.execute("INSERT INTO sales VALUES (:id, 'clerk')", event)

    await serve({"go": take}, after=None)
