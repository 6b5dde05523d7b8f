"""Takes parcels, and refunds those that are recalled."""

import asyncio
import json

from common import connect, sql


async def main():
    bus = await connect()

    async def send(message):
        asked = json.loads(message.data)
        sql("INSERT INTO parcels (id, euros, status) VALUES (:id, :euros, 'taken')", **asked)
        news = {"id": asked["id"], "email": asked["email"], "price": asked["euros"]}
        await bus.jetstream().publish("parcels.taken", json.dumps(news).encode())
        await message.respond(b"{}")

    async def recall(message):
        asked = json.loads(message.data)
        for (euros,) in sql("SELECT euros FROM parcels WHERE id = :id AND status = 'taken'", **asked):
            sql("INSERT INTO refunds (parcel, euros) VALUES (:id, :euros)", euros=euros, **asked)
        await message.respond(b"{}")

    await bus.subscribe("desk.send", cb=send)
    await bus.subscribe("desk.recall", cb=recall)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
