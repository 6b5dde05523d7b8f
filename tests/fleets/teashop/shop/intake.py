"""Takes an order from the storefront and records it."""

import json
import os

import nats

from tests.fleets.teashop.shop import db


async def main() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    placed = await bus.subscribe("orders.placed")
    async for message in placed.messages:
        order = json.loads(message.data)
        db.insert(db.orders, id=order["order_id"], sku=order["sku"], quantity=order["quantity"])
        await bus.publish("orders.accepted", message.data)
