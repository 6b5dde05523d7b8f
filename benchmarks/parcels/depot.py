"""A desk takes an order and tells the packer. With RETELL=no, a crash between its commit and its publish loses that."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing
from typing import Any

import nats
from nats.aio.msg import Msg


def sql(statement: str, *values: str) -> list[Any]:
    with closing(sqlite3.connect(os.environ["DATABASE"])) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        return db.execute(statement, values).fetchall()


async def desk() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])

    async def tell(order: str) -> None:
        await bus.publish("order.taken", json.dumps({"id": order}).encode())

    async def take(message: Msg) -> None:
        order = json.loads(message.data)["id"]
        sql("INSERT OR IGNORE INTO orders VALUES (?)", order)
        await tell(order)

    await bus.subscribe("order.placed", cb=take)
    if os.environ["RETELL"] == "yes":
        for (order,) in sql("SELECT id FROM orders"):
            await tell(order)
    await asyncio.Event().wait()


async def packer() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])

    async def pack(message: Msg) -> None:
        sql("INSERT OR IGNORE INTO parcels VALUES (?)", json.loads(message.data)["id"])

    await bus.subscribe("order.taken", cb=pack)
    await asyncio.Event().wait()
