"""Drawn ids of several shapes, kept with aiosqlite, and an outbox that a relay polls."""

import asyncio
import json
import os
import secrets
import uuid

import aiosqlite
from service import FLAW, listen


async def take(_, event):
    parcel, token = uuid.uuid4(), secrets.token_hex(8)
    async with aiosqlite.connect(os.environ["DB"], timeout=10) as db:
        row = [event["id"], str(parcel), token, f"trk_{secrets.token_urlsafe(12)}"]
        added = await db.execute("INSERT OR IGNORE INTO parcels VALUES (?, ?, ?, ?)", row)
        if added.rowcount:
            await db.execute("INSERT INTO labels VALUES (?, ?)", [parcel.hex, token])
            await db.execute("INSERT INTO slips VALUES (?)", [f"Paid 210 cents, PIN {secrets.randbelow(10**4)}"])
            await post(db, event, parcel, token)
        elif FLAW == "doubles the amount beside a PIN":
            await db.execute("UPDATE slips SET text = replace(text, ' 210 ', ' 420 ')")
        elif FLAW == "draws its UUID again":
            await db.execute("UPDATE parcels SET id = ? WHERE key = ?", [str(parcel), event["id"]])
        elif FLAW == "draws its token again":
            await db.execute("UPDATE parcels SET token = ? WHERE key = ?", [token, event["id"]])
        elif FLAW == "tells of a parcel that it did not keep":
            await post(db, event, parcel, token)
        await db.commit()


async def post(db, event, parcel, token):
    body = json.dumps({"key": event["id"], "parcel": str(parcel), "token": token})
    await db.execute("INSERT INTO outbox (subject, body) VALUES ('packed', ?)", [body])


async def packer():
    bus = await listen({"go": take})
    async with aiosqlite.connect(os.environ["DB"], timeout=10) as db:
        while True:
            await asyncio.sleep(0.4 if bus.is_connected else 20)
            for number, subject, body in await db.execute_fetchall("SELECT id, subject, body FROM outbox"):
                await bus.publish(subject, body.encode())
                await bus.flush()
                await db.execute("DELETE FROM outbox WHERE id = ?", [number])
                await db.commit()
