"""Writes a receipt for each parcel."""

import asyncio
import json

from common import connect, sql
from nats.js.api import ConsumerConfig


async def main():
    async def write(message):
        news = json.loads(message.data)
        email = news["email"]
        euros = news["price"]
        sql(
            "INSERT INTO letters (parcel, email, euros) VALUES (:id, :to, :euros)", id=news["id"], to=email, euros=euros
        )
        await message.ack()

    stream = (await connect()).jetstream()
    config = ConsumerConfig(max_deliver=5, ack_wait=2)
    await stream.subscribe("parcels.taken", queue="mailer", cb=write, manual_ack=True, config=config)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
