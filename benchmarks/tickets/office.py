"""A ticket office that survives errors. error_defects.py breaks it, and rewrites it in other correct styles."""

import asyncio
import json
import logging
import os
import sqlite3
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import aiohttp
import nats
from aiohttp import web
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig

Event = dict[str, Any]


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["DATABASE"])) as db, db:
        yield db


async def publish(bus: nats.NATS, subject: str, event: Event) -> None:
    """Each try has an id of its own, for tracing. The stream knows a repeat by the header."""
    body = json.dumps(event | {"event": str(uuid.uuid4())}).encode()
    await bus.jetstream().publish(subject, body, timeout=1, headers={"Nats-Msg-Id": f"{subject} {event['id']}"})


async def consume(bus: nats.NATS, subject: str, handle: Callable[[Event], Awaitable[None]]) -> None:
    async def deliver(message: Msg) -> None:
        try:
            await handle(json.loads(message.data))
        except Exception as error:
            logging.warning("could not handle %s: %r", subject, error)
            await message.nak(delay=0.5)
            return
        await message.ack()

    name, config = subject.replace(".", "-"), ConsumerConfig(ack_wait=20)
    await bus.jetstream().subscribe(subject, queue=name, config=config, cb=deliver, manual_ack=True)
    await asyncio.Event().wait()


async def desk() -> None:
    bus, has_news = await nats.connect(os.environ["NATS_URL"]), asyncio.Event()

    async def book(request: web.Request) -> web.Response:
        booking = await request.json()
        try:
            with transaction() as db:
                db.execute("INSERT INTO bookings VALUES (:id, :seat)", booking)
                db.execute("INSERT INTO outbox VALUES (?, ?)", [booking["id"], json.dumps(booking)])
        except sqlite3.OperationalError:
            return web.Response(status=503)
        has_news.set()
        return web.Response(status=201)

    async def empty_outbox() -> None:
        with transaction() as db:
            waiting = db.execute("SELECT booking, event FROM outbox").fetchall()
        for booking, event in waiting:
            await publish(bus, "booking.made", json.loads(event))
            with transaction() as db:
                db.execute("DELETE FROM outbox WHERE booking = ?", [booking])

    async def relay() -> None:
        while await has_news.wait():
            has_news.clear()
            try:
                await empty_outbox()
            except (nats.errors.Error, sqlite3.OperationalError):
                await asyncio.sleep(0.5)
                has_news.set()

    app = web.Application()
    app.router.add_post("/bookings", book)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
    await asyncio.gather(relay(), asyncio.Event().wait(), return_exceptions=True)


async def prices() -> None:
    async def answer(message: Msg) -> None:
        await message.respond(b"4500" if message.data == b"stalls" else b"2500")

    bus = await nats.connect(os.environ["NATS_URL"])
    await bus.subscribe("price.get", cb=answer)
    await asyncio.Event().wait()


async def billing() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    bank = aiohttp.ClientSession(os.environ["BANK_URL"], timeout=aiohttp.ClientTimeout(total=1))

    async def price_of(seat: str) -> int:
        return int((await bus.request("price.get", seat.encode(), timeout=1)).data)

    async def charge(key: str, cents: int) -> None:
        async with bank.post("/charges", json={"cents": cents}, headers={"Idempotency-Key": key}) as answer:
            answer.raise_for_status()

    async def bill(booking: Event) -> None:
        cents = await price_of(booking["seat"])
        await charge(booking["id"], cents)
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO invoices VALUES (?, ?)", [booking["id"], cents])
        await publish(bus, "booking.paid", {"id": booking["id"], "cents": cents})

    await consume(bus, "booking.made", bill)


async def ledger() -> None:
    async def enter(payment: Event) -> None:
        with transaction() as db:
            if db.execute("INSERT OR IGNORE INTO entries VALUES (:id, :event)", payment).rowcount:
                db.execute("UPDATE takings SET cents = cents + :cents", payment)

    await consume(await nats.connect(os.environ["NATS_URL"]), "booking.paid", enter)
