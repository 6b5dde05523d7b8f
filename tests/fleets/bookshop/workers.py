"""FastStream services, each of which reads in another way."""

import asyncio
import os
from contextlib import closing
from http.client import HTTPConnection

from faststream import AckPolicy, FastStream
from faststream.nats import PullSub
from shared import ORDERS, Order, broker, sql


async def prices():
    @broker.subscriber("prices.ask", queue="prices")
    async def quote(order: Order) -> int:
        return len(order.title)

    async with broker:
        await broker.start()
        while True:
            await asyncio.sleep(12)
            await broker.publish("alive", "health.prices")


async def till():
    """It hands back all that it fails on, a malformed message too."""

    @broker.subscriber("orders.placed", stream=ORDERS, queue="till", ack_policy=AckPolicy.NACK_ON_ERROR)
    @broker.publisher("orders.paid", stream=ORDERS)
    async def charge(order: dict) -> dict:
        identity = order["id"]
        with closing(HTTPConnection(os.environ["BANK"].removeprefix("http://"))) as bank:
            bank.request("POST", "/charges")
            if bank.getresponse().status != 201:
                raise RuntimeError("the bank did not charge")
        sql("INSERT INTO payments VALUES (?)", identity)
        return order

    await FastStream(broker).run()


async def packer():
    @broker.subscriber("orders.paid", stream=ORDERS, durable="packer", pull_sub=PullSub(batch_size=10, timeout=7))
    @broker.publisher("parcels.packed")
    async def pack(order: Order) -> Order:
        sql("INSERT INTO parcels VALUES (?)", order.id)
        return order

    await FastStream(broker).run()


async def post():
    """One handler is durable and one is not. Both ask the same server."""

    async def write(order, kind):
        await broker.request(order, "prices.ask", timeout=20)
        sql("INSERT INTO letters VALUES (?, ?)", order.id, kind)

    @broker.subscriber("orders.paid", stream=ORDERS, durable="post", pull_sub=True)
    async def receipt(order: Order):
        await write(order, "receipt")

    @broker.subscriber("parcels.packed", queue="post")
    async def notice(order: Order):
        await write(order, "notice")

    await FastStream(broker).run()
