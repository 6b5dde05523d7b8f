"""Writes an invoice for each quote. It reads from JetStream, so no order is lost while it is away."""

import asyncio
import json
import os
import signal
import uuid

import nats
from nats.aio.msg import Msg

from tests.fleets.teashop.shop import db


async def main() -> None:
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    bus = await nats.connect(os.environ["NATS_URL"])

    async def bill(message: Msg) -> None:
        quote = json.loads(message.data)
        invoice = {"id": str(uuid.uuid4()), "order_id": quote["order_id"], "cents": quote["cents"]}
        db.insert(db.invoices, quote_id=quote["id"], **invoice)
        await bus.publish("orders.invoiced", json.dumps(invoice).encode())

    stream = bus.jetstream()
    await stream.add_stream(name="QUOTES", subjects=["orders.priced"])
    await stream.subscribe("orders.priced", durable="billing", cb=bill)
    await stopping.wait()
    await bus.drain()
