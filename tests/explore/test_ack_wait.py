"""A redelivery that the harness hurries must not blame an agent that counts on `ack_wait`."""

import pytest

from tests.support.projects import Project

AGENT = """
    import asyncio, os, sqlite3, time, nats

    async def main():
        db = sqlite3.connect(os.environ["DB"], isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS leases (id UNIQUE, until)")
        db.execute("CREATE TABLE IF NOT EXISTS done (id UNIQUE)")

        async def work(message):
            lease = "INSERT INTO leases VALUES (?, ?) ON CONFLICT DO UPDATE SET until = excluded.until WHERE until < ?"
            if db.execute(lease, [message.data, time.time() + LEASE, time.time()]).rowcount:
                db.execute("INSERT OR IGNORE INTO done VALUES (?)", [message.data])
            await message.ack()

        bus = await nats.connect(os.environ["NATS_URL"])
        await bus.jetstream().subscribe("job", durable="worker", cb=work, manual_ack=True)
        await asyncio.Event().wait()
"""
CONTRACT = """
    version: 1
    fleet: leases
    env: {NATS_URL: "{{ nats_url }}", DB: "{{ db_path }}"}
    signal: {subject: job, payload: {id: "{{ id }}"}}
    bus: {jetstream: true, streams: {JOBS: [job]}}
    state: {ignore: [leases]}
    agents: {worker: {python: "worker:main"}}
    survives: [crashes]
"""


@pytest.mark.parametrize(("lease", "code", "words"), [(5, 0, "only differs when hurried"), (60, 1, "found 0")])
def test_a_lease_is_right_only_if_it_is_shorter_than_the_ack_wait(tmp_path, lease, code, words):
    project = Project(tmp_path).write("worker.py", AGENT.replace("LEASE", str(lease))).write("simmatrix.yaml", CONTRACT)
    done = project.generate().behave("--tags=@survives")
    assert (done.code, words in done.out) == (code, True), done.out
