"""Agents for which it matters when a message comes: a correlator's window, and a short timeout."""

import asyncio
import json
import uuid

import nats
from service import FLAW, serve, transaction, value

tasks = set()


async def sensor():
    async def sense(bus, event):
        for kind in ("seen", "heard"):
            await bus.publish(kind, json.dumps({"id": event["id"], "kind": kind}).encode())

    await serve({"go": sense}, after=None)


async def fuser():
    window = []

    async def close():
        await asyncio.sleep(0.5)
        sighting = str(uuid.uuid4())
        with transaction() as db:
            db.execute("INSERT INTO sightings VALUES (?)", [sighting])
            db.executemany("INSERT INTO grounds VALUES (?, ?)", [(sighting, event["kind"]) for event in window])
        window.clear()

    async def gather(_, event):
        with transaction() as db:
            is_new = value(db, "INSERT OR IGNORE INTO inbox VALUES (?) RETURNING 1", event["id"] + " " + event["kind"])
        if is_new or FLAW == "counts a copy as evidence":
            window.append(event)
            if len(window) == 1:
                tasks.add(asyncio.create_task(close()))

    await serve({"seen": gather, "heard": gather}, after=None)


async def hasty():
    async def ask(bus, event):
        try:
            await bus.request("check", json.dumps(event).encode(), timeout=0.04)
            verdict = "checked"
        except nats.errors.Error:
            verdict = "unchecked"
        await bus.publish("decided", json.dumps({"id": event["id"], "verdict": verdict}).encode())

    await serve({"go": ask}, after=None)


async def checker():
    async def check(_, event):
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO inbox VALUES (?)", [event["id"]])
        return {}

    await serve({"check": check}, after=None)
