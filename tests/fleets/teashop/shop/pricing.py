"""A FastStream app. Its instances share the orders, and ask the catalog what each item costs."""

import os
import uuid

from faststream import FastStream
from faststream.nats import NatsBroker
from pydantic import BaseModel

from tests.fleets.teashop.shop import db

broker = NatsBroker(os.environ["NATS_URL"])
app = FastStream(broker)


class Order(BaseModel):
    order_id: str
    sku: str
    quantity: int


@broker.subscriber("orders.approved", queue="pricing")
@broker.publisher("orders.priced")
async def price(order: Order) -> dict[str, object]:
    reply = await broker.request({"sku": order.sku}, "catalog.price", timeout=10)
    each = (await reply.decode())["cents"]
    quote = {"id": str(uuid.uuid4()), "order_id": order.order_id, "cents": each * order.quantity}
    db.insert(db.quotes, **quote)
    return quote
