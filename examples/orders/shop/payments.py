"""Charges the card once every item of an order is reserved."""

import asyncio
import logging
import os

import httpx

from .service import Bus, Event, run, transaction

bank = httpx.AsyncClient(base_url=os.environ["BANK_URL"], timeout=2)
PAUSES = (0, 0.05, 0.1)  # seconds before each try
FIND_LINE = "SELECT 1 FROM reserved_lines WHERE order_id = ? AND line = ?"


async def charge(event: Event, *, may_give_up: bool) -> str:
    """Only asking again with the same key can tell whether a call that went wrong has charged the card.

    So a timeout or a broken connection is left to raise, and the event comes again.
    """
    body = {"amount": event["total"], "card": event["card"]}
    for pause in PAUSES:
        await asyncio.sleep(pause)
        try:
            answer = await bank.post("/charges", json=body, headers={"Idempotency-Key": event["order"]})
            answer.raise_for_status()
        except (httpx.ConnectError, httpx.HTTPStatusError) as error:
            logging.warning("the bank did not take order %s: %s", event["order"], error)
            if not may_give_up:
                raise
        else:
            return "paid" if answer.json()["approved"] else "declined"
    return "abandoned"


async def collect(bus: Bus, event: Event) -> None:
    order = event["order"]
    with transaction() as db:
        is_repeat = db.execute(FIND_LINE, [order, event["line"]]).fetchone()
        db.execute("INSERT OR IGNORE INTO reserved_lines VALUES (?, ?)", [order, event["line"]])
        (reserved,) = db.execute("SELECT count(*) FROM reserved_lines WHERE order_id = ?", [order]).fetchone()
        payment = db.execute("SELECT status FROM payments WHERE order_id = ?", [order]).fetchone()
    if reserved < len(event["items"]):
        return
    if payment is None:
        status = await charge(event, may_give_up=not is_repeat)  # an earlier delivery may have charged the card
        with transaction() as db:
            db.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", [order, event["total"], status])
            payment = db.execute("SELECT status FROM payments WHERE order_id = ?", [order]).fetchone()
    outcome = "paid" if payment["status"] == "paid" else "declined"
    await bus.publish(outcome, {"order": order, "items": event["items"]})


async def main() -> None:
    async with bank:
        await run("payments", reserved=collect)
