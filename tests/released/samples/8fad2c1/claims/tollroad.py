"""A gate sees a car enter and leave, and a biller takes the toll. BUG names the claim that the biller breaks."""

import asyncio
import json
import os
import sqlite3
import sys
from contextlib import closing, contextmanager

import nats

BUG = os.environ["BUG"]
IS_DURABLE = os.environ["DURABLE"] == "yes"
TOLL = 3


@contextmanager
def transaction():
    with closing(sqlite3.connect(os.environ["DB"], timeout=30)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        yield db


async def gate():
    bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1, reconnect_time_wait=1)
    cars = await bus.subscribe("road.car")
    async for message in cars.messages:
        await bus.publish("car.entered", message.data)
        await bus.publish("car.left", message.data)


class Biller:
    def __init__(self):
        self.takings = 0

    async def take(self, message):
        car, kind = json.loads(message.data)["id"], message.subject.removeprefix("car.")
        if BUG == "crashes" and IS_DURABLE:
            await message.ack_sync()
            await asyncio.sleep(0.3)
        await self.book(car, kind)
        if IS_DURABLE and BUG != "crashes":
            await message.ack()

    async def book(self, car, kind):
        if BUG == "concurrency":
            with transaction() as db:
                (self.takings,) = db.execute("SELECT coins FROM takings").fetchone()
            await asyncio.sleep(0.2 if kind == "left" else 0)
        with transaction() as db:
            is_new = db.execute("INSERT OR IGNORE INTO sightings VALUES (?, ?)", (car, kind)).rowcount
            if BUG == "crashes" and not IS_DURABLE:
                db.commit()
            (seen,) = db.execute("SELECT count(*) FROM sightings WHERE car = ?", (car,)).fetchone()
            if seen == 2 and (is_new or BUG == "duplicates") and (kind == "left" or BUG != "reordering"):
                self.charge(db)

    def charge(self, db):
        if BUG in ("restarts", "concurrency"):
            self.takings += TOLL
            db.execute("UPDATE takings SET coins = ?", (self.takings,))
        else:
            db.execute("UPDATE takings SET coins = coins + ?", (TOLL,))


async def biller():
    keeps_trying = {"max_reconnect_attempts": -1, "reconnect_time_wait": 1}
    bus = await nats.connect(os.environ["BUS"], **({"allow_reconnect": False} if BUG == "outages" else keeps_trying))
    if IS_DURABLE:
        await bus.jetstream().subscribe("car.*", queue="billers", cb=Biller().take, manual_ack=True)
    else:
        await bus.subscribe("car.*", queue="billers", cb=Biller().take)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run({"gate": gate, "biller": biller}[sys.argv[1]]())
