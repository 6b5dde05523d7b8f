"""Moves each booking's money at the bank, once and in order, and credits points for each ticket."""

import os

import aiohttp
from plumbing import Record, TooEarly, follow_bookings, read, transaction


def credit_points(event: Record) -> None:
    with transaction() as db:
        points = event["cents"] // 100
        if db.execute("INSERT OR IGNORE INTO credits VALUES (?, ?)", [event["id"], points]).rowcount:
            db.execute(
                "INSERT INTO members VALUES (?, ?) ON CONFLICT DO UPDATE SET points = points + excluded.points",
                [event["passenger"], points],
            )


async def main() -> None:
    bank = aiohttp.ClientSession(os.environ["BANK_URL"], timeout=aiohttp.ClientTimeout(total=3), raise_for_status=True)

    async def ask_bank(route: str, order: Record) -> Record:
        key = f"{order['booking']}/{order['number']}"
        async with bank.post(route, json=order, headers={"Idempotency-Key": key}) as answer:
            return await answer.json()

    async def move_money(booking: str, number: int, to_pay: int) -> None:
        made = {row["number"] for row in read("SELECT number FROM payments WHERE booking = ?", booking)}
        if number in made:
            return
        if len(made) < number - 1:
            raise TooEarly(f"payment {number} of {booking}")
        route, sign = ("/charges", 1) if to_pay > 0 else ("/refunds", -1)
        slip = await ask_bank(route, {"booking": booking, "number": number, "cents": abs(to_pay)})
        with transaction() as db:
            (balance,) = db.execute("SELECT total(cents) FROM payments WHERE booking = ?", [booking]).fetchone()
            cents = sign * slip["cents"]
            row = [booking, number, cents, balance + cents, slip["receipt"]]
            db.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?, ?, ?)", row)

    async def handle(event: Record) -> None:
        if event["to_pay"]:
            await move_money(event["id"], event["payments"], event["to_pay"])
        if event["kind"] == "ticketed":
            credit_points(event)

    async with bank:
        await follow_bookings("cashier", handle)
