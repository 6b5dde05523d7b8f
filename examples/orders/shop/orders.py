"""The front door. It prices an order, and later records how it ended."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from uuid import UUID

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, Field

from .service import Bus, Event, connect, transaction

PRICES = {"tea": 400, "jam": 250, "scone": 300}  # in cents


class Order(BaseModel):
    id: UUID  # chosen by the client, so that it can safely send the order again
    items: list[str] = Field(min_length=1)
    card: str


async def announce(bus: Bus, row: dict[str, Any]) -> None:
    event = {"order": row["id"], "items": json.loads(row["items"]), "total": row["total"], "card": row["card"]}
    await bus.publish("placed", event)
    await mark_announced(row["id"])


async def mark_announced(order: str) -> None:
    """The order is on its way, so it is too late to refuse it over a store that is locked."""
    while True:
        try:
            with transaction() as db:
                db.execute("UPDATE orders SET announced = 1 WHERE id = ?", [order])
            return
        except sqlite3.OperationalError:
            await asyncio.sleep(0.1)


async def confirm(bus: Bus, event: Event) -> None:
    with transaction() as db:
        db.execute("UPDATE orders SET status = 'confirmed' WHERE id = ? AND status = 'pending'", [event["order"]])


async def cancel(bus: Bus, event: Event) -> None:
    with transaction() as db:
        db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ? AND status = 'pending'", [event["order"]])


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Bus]]:
    async with connect("orders", paid=confirm, declined=cancel) as bus:
        # A crash may have come between saving an order and announcing it.
        with transaction() as db:
            unannounced = db.execute("SELECT * FROM orders WHERE NOT announced").fetchall()
        for row in unannounced:
            await announce(bus, dict(row))
        yield {"bus": bus}


app = FastAPI(lifespan=lifespan)


@app.exception_handler(sqlite3.OperationalError)
async def ask_to_try_again(request: Request, error: Exception) -> Response:
    return Response(status_code=503, headers={"Retry-After": "1"})


@app.post("/orders", status_code=202)
async def place(order: Order, request: Request) -> dict[str, Any]:
    if unknown := set(order.items) - set(PRICES):
        raise HTTPException(422, f"not for sale: {', '.join(sorted(unknown))}")
    total = sum(PRICES[item] for item in order.items)
    with transaction() as db:
        values = [str(order.id), json.dumps(order.items), total, order.card]
        db.execute("INSERT OR IGNORE INTO orders (id, items, total, card) VALUES (?, ?, ?, ?)", values)
        row = dict(db.execute("SELECT * FROM orders WHERE id = ?", [str(order.id)]).fetchone())
    if not row["announced"]:
        await announce(request.state.bus, row)
    return {"id": row["id"], "total": row["total"], "status": row["status"]}


@app.get("/orders/{order}")
async def look_up(order: UUID) -> dict[str, Any]:
    with transaction() as db:
        found = db.execute("SELECT id, total, status FROM orders WHERE id = ?", [str(order)]).fetchone()
    if found is None:
        raise HTTPException(404, "no such order")
    return dict(found)
