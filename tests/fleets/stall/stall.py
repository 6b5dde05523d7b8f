"""A stall sells a pie and a clerk books it. BUG names the value that goes wrong."""

import asyncio
import json
import os
import sqlite3
import urllib.request
from contextlib import closing

import nats

BUG = os.environ["BUG"]


def store(table, *values):
    with closing(sqlite3.connect(os.environ["DB"])) as db, db:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id, cents)")
        db.execute(f"INSERT INTO {table} VALUES (?, ?)", values)


def cents(bug, event):
    return 0 if bug == BUG else event["cents"]


async def seller():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("pie.wanted")).messages:
        event = json.loads(message.data)
        store("sales", event["id"], cents("sale", event))
        await bus.publish("pie.sold", json.dumps(event | {"shown": cents("message", event)}).encode())


async def clerk():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("pie.sold")).messages:
        event = json.loads(message.data)
        if bank := os.environ.get("BANK"):
            body = json.dumps({"cents": cents("call", event)}).encode()
            await asyncio.to_thread(lambda: urllib.request.urlopen(f"{bank}/charges", body).close())  # noqa: B023
        store("entries", "another" if BUG == "id" else event["id"], cents("entry", event))
