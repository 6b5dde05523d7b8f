"""Serial and identity ids with the gaps that ON CONFLICT leaves, jsonb, numeric and timestamptz."""

import json
import os
from decimal import Decimal

import psycopg
from psycopg.types.json import Jsonb
from service import FLAW, serve

NEW = "INSERT INTO sales (key, euros, details) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING RETURNING id"


async def till():
    db = psycopg.connect(os.environ["DB"], autocommit=True)

    async def sell(_, event):
        euros = Decimal(event["cents"]) / 100
        with db.transaction():
            db.execute(NEW, ["reserved", 0, None])  # it conflicts, and uses up an id
            sale = db.execute(NEW, [event["id"], euros, Jsonb({"item": event["item"], "tags": ["a", "b"]})]).fetchone()
            if sale or FLAW == "adds a fee again":
                db.execute("UPDATE till SET fees = fees + 0.01")
            if not sale:
                return
            (total,) = db.execute("UPDATE till SET euros = euros + %s RETURNING euros", [euros]).fetchone()
            db.execute("INSERT INTO entries (origin, euros, total) VALUES (%s, %s, %s)", [*sale, euros, total])
            body = {"key": event["id"], "id": sale[0], "receipt": f"R-{sale[0]:05}", "total": str(total)}
            db.execute("INSERT INTO outbox (body) VALUES (%s)", [Jsonb(body)])

    async def send(bus):
        for number, body in db.execute("SELECT id, body FROM outbox WHERE sent_at IS NULL").fetchall():
            await bus.publish("sold", json.dumps(body).encode())
            await bus.flush()
            db.execute("UPDATE outbox SET sent_at = now() WHERE id = %s", [number])

    await serve({"came": sell}, send)
