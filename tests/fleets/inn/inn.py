"""A desk that holds a room for ten minutes, and a mailer. Correct, until a test edits it."""

import asyncio
import json
import os
import sqlite3
from contextlib import suppress

import nats
from nats.js.api import ConsumerConfig


def connect():
    return sqlite3.connect(os.environ["DB"], timeout=5)


def book(db, order):
    cents = round(order["price"] * 100)
    row = [order["id"], order["guest"], order.get("phone"), cents]
    db.execute("INSERT OR IGNORE INTO bookings VALUES (?, ?, ?, ?, 'held', datetime('now', '+10 minutes'))", row)
    return 0, {"booking": order["id"]}


def pay(db, order):
    paid = db.execute(
        "UPDATE bookings SET status = 'paid' WHERE id = ? AND status = 'held' AND until > datetime('now')",
        [order["booking"]],
    )
    return (0, {}) if paid.rowcount else (409, {})


def cancel(db, order):
    was_paid = db.execute("SELECT 1 FROM bookings WHERE id = ? AND status = 'paid'", [order["booking"]]).fetchone()
    if not was_paid:
        return 409, {}
    db.execute("UPDATE bookings SET status = 'cancelled' WHERE id = ?", [order["booking"]])
    db.execute("INSERT INTO refunds VALUES (?)", [order["booking"]])
    return 0, {}


async def expire():
    while True:
        with suppress(sqlite3.OperationalError), connect() as db:
            db.execute("UPDATE bookings SET status = 'expired' WHERE status = 'held' AND until <= datetime('now')")
        await asyncio.sleep(60)


async def desk():
    bus = await nats.connect(os.environ["BUS"])

    async def answer(message):
        action = {"desk.book": book, "desk.pay": pay, "desk.cancel": cancel}[message.subject]
        try:
            with connect() as db:
                status, body = action(db, json.loads(message.data))
        except sqlite3.OperationalError:
            status, body = 503, {}
        error = {"Nats-Service-Error": "no", "Nats-Service-Error-Code": str(status)} if status else None
        await bus.publish(message.reply, json.dumps(body).encode(), headers=error)

    await bus.subscribe("desk.*", cb=answer)
    await expire()


async def mailer():
    bus = await nats.connect(os.environ["BUS"])

    async def mail(message):
        try:
            with connect() as db:
                db.execute("INSERT OR IGNORE INTO mails VALUES (?)", [json.loads(message.data)["id"]])
        except sqlite3.OperationalError:
            await message.nak(delay=1)
        else:
            await message.ack()

    config = ConsumerConfig(ack_wait=5, max_deliver=-1)
    await bus.jetstream().subscribe("mail", durable="mailer", config=config, cb=mail, manual_ack=True)
    await asyncio.Event().wait()
