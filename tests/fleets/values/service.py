"""What the agents of these fleets share: a store with an outbox, and a connection that never gives up.

FLAW names the defect that a broken twin has.
"""

import asyncio
import json
import os
import sqlite3
from contextlib import closing, contextmanager

import nats

FLAW = os.environ["FLAW"]


@contextmanager
def transaction():
    with closing(sqlite3.connect(os.environ["DB"], timeout=10)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("BEGIN IMMEDIATE")
        yield db


def value(db, sql, *arguments):
    rows = db.execute(sql, arguments).fetchall()
    return rows[0][0] if rows else None


def is_new(db, event):
    return value(db, "INSERT OR IGNORE INTO inbox VALUES (?) RETURNING 1", event["id"])


def post(db, subject, **event):
    db.execute("INSERT INTO outbox (subject, body) VALUES (?, ?)", [subject, json.dumps(event)])


async def send_outbox(bus):
    with transaction() as db:
        letters = db.execute("SELECT id, subject, body FROM outbox WHERE sent_at IS NULL").fetchall()
    for number, subject, body in letters:
        await bus.publish(subject, body.encode())
        await bus.flush()
        with transaction() as db:
            db.execute("UPDATE outbox SET sent_at = CURRENT_TIMESTAMP WHERE id = ?", [number])


async def listen(handlers, after=None):
    """What a handler returns answers a request. `after` runs at the start, and after each input."""
    bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1, reconnect_time_wait=20)
    for subject, handler in handlers.items():

        async def receive(message, handler=handler):
            answer = await handler(bus, json.loads(message.data))
            if answer is not None:
                await message.respond(json.dumps(answer).encode())
            if after:
                await after(bus)

        await bus.subscribe(subject, os.environ["AGENT"], receive)
    if after:
        await after(bus)
    return bus


async def serve(handlers, after=send_outbox):
    await listen(handlers, after)
    await asyncio.Event().wait()


async def door():
    """Passes the signal on, so that the next agent's inputs can swap without the signals doing so."""

    async def forward(bus, event):
        await bus.publish("came", json.dumps(event).encode())

    await serve({"go": forward}, after=None)
