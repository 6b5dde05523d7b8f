"""The CPU time of a virtual day in an idle fleet of one agent: python benchmarks/virtual_day.py"""

import json
import tempfile
import time
from pathlib import Path

from simmatrix_bdd import SimFleet, load_contract
from simmatrix_bdd.faults.troubles.idle import Idle

AGENT = """
import asyncio, contextlib, os, sqlite3
import nats

async def main():
    bus, db = await nats.connect(os.environ["BUS"]), sqlite3.connect(os.environ["DB"])
    db.execute("CREATE TABLE IF NOT EXISTS jobs (due)")
    pull = await bus.jetstream().pull_subscribe("jobs", "worker")

    async def take(message):
        with db:
            db.execute("INSERT INTO jobs VALUES (datetime('now', '+1 year'))")

    await bus.subscribe("go", cb=take)
    while True:
        with contextlib.suppress(TimeoutError):
            {turn}
"""
TURNS = {
    "Only waits for messages": "await asyncio.Event().wait()",
    "Polls SQLite every 5 s": "await asyncio.sleep(5, db.execute('SELECT due < datetime() FROM jobs').fetchall())",
    "Publishes a heartbeat every 5 s": "await asyncio.sleep(5, await bus.publish('beat'))",
    "Fetches from JetStream with a timeout of 5 s": "await pull.fetch(timeout=5)",
}
CONTRACT = {
    "version": 1,
    "fleet": "idle",
    "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}"},
    "bus": {"jetstream": True, "streams": {"JOBS": ["jobs"]}, "ignore": ["beat"]},
    "signal": {"subject": "go", "payload": {}},
    "agents": {"worker": {"python": "worker:main"}},
}


def seconds_for_a_day(folder: Path, turn: str) -> float:
    (folder / "worker.py").write_text(AGENT.format(turn=turn))
    (folder / "simmatrix.yaml").write_text(json.dumps(CONTRACT))
    with SimFleet(load_contract(folder / "simmatrix.yaml")) as fleet:
        fleet.signal()
        began = time.process_time()
        fleet.apply(Idle("1d"))
        return time.process_time() - began


if __name__ == "__main__":
    for name, turn in TURNS.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {name} | {seconds_for_a_day(Path(folder), turn):.1f} s |", flush=True)
