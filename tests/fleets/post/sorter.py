"""Puts each parcel into a sack."""

import asyncio
import json

from common import connect, sql


async def main():
    async def sort(message):
        sql("INSERT INTO sacks (parcel) VALUES (:id)", id=json.loads(message.data)["id"])

    await (await connect()).subscribe("parcels.taken", queue="sorters", cb=sort)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
