"""Decides everything about a booking, in one transaction for each request, and tells the others through an outbox.

A booking is held, and then paid, cancelled or expired. A paid one is cancelled or, after a day, ticketed.
"""

import asyncio
import json
import logging
import sqlite3
import time
from sqlite3 import Connection
from urllib.parse import quote

from nats.aio.msg import Msg
from plumbing import Record, connect, keep_up, read, transaction

HOLD = 2 * 3600
COOLING_OFF = 24 * 3600
GROUP = 10
MOST_CHANGES = 2
EXTRAS = {"bike": 450, "dog": 600, "cabin": 3900}
DEADLINES = f"""
    SELECT id, held_until AS due FROM bookings WHERE status = 'held'
    UNION ALL SELECT id, paid_at + {COOLING_OFF} FROM bookings WHERE status = 'paid'
"""


class Refusal(Exception):
    """Raised before the request has written anything."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def price(fare: int, seats: int, extras: list[str]) -> int:
    passage = fare * seats
    if seats >= GROUP:
        passage -= passage // 10
    return passage + sum(EXTRAS[extra] for extra in extras)


def paid_for(booking: Record) -> int:
    return booking["cents"] if booking["status"] in ("paid", "ticketed") else 0


def find(db: Connection, booking_id: str | None, *statuses: str) -> Record:
    row = db.execute("SELECT * FROM bookings WHERE id = ?", [booking_id]).fetchone()
    if row is None:
        raise Refusal(404, "no such booking")
    if row["status"] not in statuses:
        raise Refusal(409, f"the booking is {row['status']}")
    return dict(row)


def check_room(db: Connection, sailing: str, seats: int) -> None:
    (free,) = db.execute("SELECT free FROM sailings WHERE name = ?", [sailing]).fetchone()
    if seats > free:
        raise Refusal(409, "the sailing is full")


def take_seats(db: Connection, sailing: str, seats: int) -> None:
    db.execute("UPDATE sailings SET free = free - ? WHERE name = ?", [seats, sailing])


def announce(db: Connection, kind: str, booking: Record, to_pay: int) -> None:
    facts = ("id", "version", "passenger", "note", "sailing", "seats", "status", "cents", "payments")
    event = {fact: booking[fact] for fact in facts} | {"extras": json.loads(booking["extras"])}
    event |= {"kind": kind, "to_pay": to_pay}
    passenger = quote(booking["passenger"], safe="").replace(".", "%2E")
    row = [f"{booking['id']}/{booking['version']}", f"bookings.{passenger}.{kind}", json.dumps(event)]
    db.execute("INSERT INTO outbox VALUES (?, ?, ?)", row)


def update(db: Connection, kind: str, before: Record, **changes: object) -> Record:
    """Saves a booking's next version. Its event says how much money has to move."""
    after = before | changes
    to_pay = paid_for(after) - paid_for(before)
    after |= {"version": before["version"] + 1, "payments": before["payments"] + bool(to_pay)}
    db.execute(f"UPDATE bookings SET {', '.join(f'{column} = :{column}' for column in after)} WHERE id = :id", after)
    announce(db, kind, after, to_pay)
    return after


def book(db: Connection, request: Record, now: float) -> Record:
    passenger, note = request["passenger"], request.get("note") or ""
    if not (passenger + note).isprintable():
        raise Refusal(422, "that cannot be printed on a ticket")
    sailing, seats, fare = request["sailing"], request["seats"], round(request["fare"] * 100)
    check_room(db, sailing, seats)
    take_seats(db, sailing, seats)
    extras, held_until = request["extras"], now + HOLD
    cents = price(fare, seats, extras)
    db.execute(
        "INSERT INTO bookings (id, passenger, note, sailing, seats, fare, extras, cents, held_until)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [request["id"], passenger, note, sailing, seats, fare, json.dumps(extras), cents, held_until],
    )
    booking = find(db, request["id"], "held")
    announce(db, "held", booking, 0)
    return booking


def extend(db: Connection, request: Record, now: float) -> Record:
    booking = find(db, request["booking"], "held")
    return update(db, "extended", booking, held_until=now + HOLD)


def pay(db: Connection, request: Record, now: float) -> Record:
    unpaid = find(db, request["booking"], "held")
    return update(db, "paid", unpaid, status="paid", paid_at=now)


def change(db: Connection, request: Record, now: float) -> Record:
    old = find(db, request["booking"], "held", "paid")
    if old["changes"] >= MOST_CHANGES:
        raise Refusal(409, "the booking was changed too often")
    sailing, seats = request["sailing"], request["seats"]
    check_room(db, sailing, seats - old["seats"] if sailing == old["sailing"] else seats)
    take_seats(db, old["sailing"], -old["seats"])
    take_seats(db, sailing, seats)
    cents = price(old["fare"], seats, json.loads(old["extras"]))
    return update(db, "changed", old, sailing=sailing, seats=seats, cents=cents, changes=old["changes"] + 1)


def cancel(db: Connection, request: Record, now: float) -> Record:
    booking = find(db, request["booking"], "held", "paid")
    take_seats(db, booking["sailing"], -booking["seats"])
    return update(db, "cancelled", booking, status="cancelled")


def meet_deadlines(db: Connection, now: float) -> None:
    for row in db.execute(f"SELECT id FROM ({DEADLINES}) WHERE due <= ? ORDER BY due", [now]).fetchall():
        booking = find(db, row["id"], "held", "paid")
        if booking["status"] == "held":
            take_seats(db, booking["sailing"], -booking["seats"])
            update(db, "expired", booking, status="expired")
        else:
            update(db, "ticketed", booking, status="ticketed")


ACTIONS = {f"desk.{action.__name__}": action for action in (book, extend, pay, change, cancel)}


def decide(subject: str, request: Record) -> tuple[int, Record]:
    """A request that comes again gets its first answer again, even if that was a refusal."""
    with transaction() as db:
        if known := db.execute("SELECT code, answer FROM requests WHERE id = ?", [request["id"]]).fetchone():
            return known["code"], json.loads(known["answer"])
        now = time.time()
        meet_deadlines(db, now)  # the timer may be late
        try:
            booking = ACTIONS[subject](db, request, now)
            code, answer = 200, {"status": booking["status"], "cents": booking["cents"]}
        except Refusal as refusal:
            code, answer = refusal.code, {"error": str(refusal)}
        answer["booking"] = request.get("booking", request["id"])
        db.execute("INSERT INTO requests VALUES (?, ?, ?)", [request["id"], code, json.dumps(answer)])
        return code, answer


async def main() -> None:
    bus, new_events, new_deadlines = await connect(), asyncio.Event(), asyncio.Event()

    async def serve(message: Msg) -> None:
        request = json.loads(message.data)
        try:
            code, answer = decide(message.subject, request)
        except sqlite3.OperationalError as error:
            logging.warning("the store failed: %r", error)
            code, answer = 503, {"error": "try again later"}
        except Exception:
            logging.exception("a request failed")
            code, answer = 500, {"error": "something went wrong"}
        new_events.set()
        new_deadlines.set()
        refused = {"Nats-Service-Error": answer["error"], "Nats-Service-Error-Code": str(code)} if code != 200 else None
        if message.reply:
            await bus.publish(message.reply, json.dumps(answer).encode(), headers=refused)

    async def send(row: sqlite3.Row) -> None:
        headers = {"Nats-Msg-Id": row["id"]}
        await bus.jetstream().publish(row["subject"], row["event"].encode(), timeout=2, headers=headers)

    async def empty_outbox() -> None:
        for row in read("SELECT * FROM outbox ORDER BY rowid"):
            await send(row)
            with transaction() as db:
                db.execute("DELETE FROM outbox WHERE id = ?", [row["id"]])

    async def watch_deadlines() -> float | None:
        while (due := read(f"SELECT min(due) FROM ({DEADLINES})")[0][0]) is not None:
            if (left := due - time.time()) > 0:
                return left + 0.001  # a timer may fire a hair early
            with transaction() as db:
                meet_deadlines(db, time.time())
            new_events.set()
        return None

    await bus.subscribe("desk.*", queue="desk", cb=serve)
    await asyncio.gather(keep_up(empty_outbox, new_events), keep_up(watch_deadlines, new_deadlines))
