"""The test that a user of simloom writes for this fleet: the desk crashes at a drawn moment, and is started again.

Arguments are the first seed and the number of runs. Prints how many it made and their seconds. Exits 1 if one fails.
"""

import asyncio
import gc
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import depot
import nats
import simloom

MOST_STEPS = 16


async def crash(world: simloom.World) -> None:
    Path(os.environ["DATABASE"]).write_bytes(EMPTY)
    world.net.set_latency(0, 0)  # or hardly any drawn moment would lie between two steps of the desk
    await world.run_service(simloom.SimNats(), host="broker", port=4222)
    desk = world.host("desk")
    desk.spawn(depot.desk)
    world.host("packer").spawn(depot.packer)
    customer = await nats.connect(os.environ["NATS_URL"])
    await world.sleep(1)
    await customer.publish("order.placed", b'{"id": "one"}')
    for _ in range(simloom.draw("steps before the crash", MOST_STEPS)):
        await asyncio.sleep(0)
    desk.crash()
    desk.restart()
    await world.sleep(1)
    await customer.close()
    assert depot.sql("SELECT id FROM orders") == depot.sql("SELECT id FROM parcels")


with tempfile.TemporaryDirectory() as folder:
    os.environ.update(NATS_URL="nats://broker:4222", DATABASE=f"{folder}/depot.db")
    with closing(sqlite3.connect(os.environ["DATABASE"])) as database:
        database.executescript(Path(__file__).with_name("schema.sql").read_text() + "PRAGMA journal_mode = WAL;")
    EMPTY = Path(os.environ["DATABASE"]).read_bytes()
    gc.freeze()  # simloom collects after each run, which would walk all that is imported
    began = time.perf_counter()
    found = simloom.explore(crash, start_seed=int(sys.argv[1]), runs=int(sys.argv[2]))
print(found.runs, time.perf_counter() - began)
sys.exit(found.failed)
