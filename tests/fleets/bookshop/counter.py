"""The front door. It publishes through an outbox."""

import asyncio
from contextlib import asynccontextmanager

from fastapi import FastAPI
from shared import Order, broker, sql


async def relay():
    while True:
        await asyncio.sleep(3)
        for number, body in sql("SELECT id, body FROM an_outbox WHERE NOT sent"):
            await broker.publish(Order.model_validate_json(body), "orders.placed", stream="ORDERS")
            sql("UPDATE an_outbox SET sent = 1 WHERE id = ?", number)


@asynccontextmanager
async def lifespan(app):
    await broker.start()
    relaying = asyncio.create_task(relay())
    yield
    relaying.cancel()
    await broker.stop()


app = FastAPI(lifespan=lifespan)


@app.post("/orders", status_code=202)
async def place(order: Order):
    sql("INSERT INTO orders VALUES (?)", order.id)
    sql("INSERT INTO an_outbox (body) VALUES (?)", order.model_dump_json())
