"""What the relay to PostgreSQL adds to a healthy scenario: the same agent through it and past it, in turns.

It needs the URL of a server in TEST_POSTGRES. The agent makes a transaction of three statements for the signal.
It runs on the process backend, since in-process nothing can go past the relay.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import make_url

from simmatrix_bdd import SimFleet, load_contract
from simmatrix_bdd.deployment.backend_pool import close_backends

ROUNDS = int(os.environ.get("ROUNDS", "15"))
TARGET = 1.1
AGENT = """
import asyncio, json, os, time
import nats, psycopg

async def main():
    db, bus = psycopg.connect(os.environ["DB"]), await nats.connect(os.environ["BUS"])

    async def book(message):
        began = time.perf_counter()
        (number,) = db.execute("SELECT n FROM tally FOR UPDATE").fetchone()
        db.execute("UPDATE tally SET n = %s", [number + 1])
        db.execute("INSERT INTO entries VALUES (%s)", [json.loads(message.data)["id"]])
        db.commit()
        await bus.publish("booked", json.dumps(time.perf_counter() - began).encode())

    await bus.subscribe("order", cb=book)
    await asyncio.Event().wait()
"""
CONTRACT = """
version: 1
fleet: ledger
env: {BUS: "{{ nats_url }}", DB: "URL"}
signal: {subject: order, payload: {id: "{{ id }}"}}
database:
  server: "{{ env.TEST_POSTGRES }}"
  schema: schema.sql
  queries: {records: "SELECT id, 'entry' AS type FROM entries"}
agents:
  ledger: {python: "ledger:main", consumes: order, produces: booked, type: entry, stores: true}
"""


def scenario(file: Path) -> tuple[float, float]:
    """The seconds of all of it, and those of the agent's transaction."""
    contract, began = load_contract(file), time.perf_counter()
    with SimFleet(contract, backend="process") as fleet:
        (booked,) = fleet.run().messages
        fleet.verify()
    return time.perf_counter() - began, float(booked.json())


def main() -> int:
    direct = make_url(os.environ["TEST_POSTGRES"]).set(database="NAME").render_as_string(hide_password=False)
    urls = {"relayed": "{{ db_url }}", "direct": direct.replace("/NAME", "/{{ db.main.name }}")}
    with tempfile.TemporaryDirectory() as name:
        files = {kind: Path(name, kind, "simmatrix.yaml") for kind in urls}
        for kind, file in files.items():
            file.parent.mkdir()
            file.write_text(CONTRACT.replace('"URL"', f'"{urls[kind]}"'))
            file.with_name("ledger.py").write_text(AGENT)
            file.with_name("schema.sql").write_text("CREATE TABLE entries (id text); CREATE TABLE tally AS SELECT 0 n")
        rounds = [{kind: scenario(file) for kind, file in files.items()} for _ in range(ROUNDS + 2)][2:]
        close_backends()
    ratios = []
    for part, what in enumerate(("a healthy scenario", "its transaction")):
        relayed, plain = (statistics.median(each[kind][part] for each in rounds) for kind in urls)
        ratios.append(relayed / plain)
        print(f"{what}: {relayed * 1000:.1f} ms relayed, {plain * 1000:.1f} ms direct, {ratios[-1]:.2f} times")
    return int(ratios[0] > TARGET)


if __name__ == "__main__":
    sys.exit(main())
