"""Puts a confirmation in the outbox when an order is accepted, and a receipt when it is billed."""

import json
import os
import uuid
from asyncio import Event
from functools import partial

import nats
from nats.aio.msg import Msg

from tests.fleets.teashop.shop import db


async def write(template: str, about: str, message: Msg) -> None:
    event = json.loads(message.data)
    db.insert(db.outbox, id=str(uuid.uuid4()), order_id=event["order_id"], about_id=event[about], template=template)


async def main() -> None:
    bus = await nats.connect(os.environ["NATS_URL"])
    await bus.subscribe("orders.accepted", cb=partial(write, "confirmation", "order_id"))
    await bus.subscribe("orders.invoiced", cb=partial(write, "receipt", "id"))
    await Event().wait()
