"""A redelivery that the harness hurries must not blame an agent that counts on `ack_wait`."""

import pytest

from tests.support.projects import Project
from tests.support.rig import need_backend

AGENT = """
    import asyncio, os, sqlite3, time, nats
    from nats.js.api import ConsumerConfig

    async def main():
        db = sqlite3.connect(os.environ["DB"], isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS leases (id UNIQUE, until)")
        db.execute("CREATE TABLE IF NOT EXISTS done (id UNIQUE)")

        async def work(message):
            lease = "INSERT INTO leases VALUES (?, ?) ON CONFLICT DO UPDATE SET until = excluded.until WHERE until < ?"
            try:
                if db.execute(lease, [message.data, time.time() + LEASE, time.time()]).rowcount:
                    await bus.publish("progress", message.data)
                    await bus.flush()
                    await asyncio.sleep(0.2)
                    db.execute("INSERT OR IGNORE INTO done VALUES (?)", [message.data])
            except sqlite3.Error:
                os._exit(1)
            await message.ack()

        bus = await nats.connect(os.environ["NATS_URL"])
        config = ConsumerConfig(ack_wait=ACK_WAIT)
        await bus.jetstream().subscribe("job", durable="worker", cb=work, manual_ack=True, config=config)
        await asyncio.Event().wait()
"""
CONTRACT = """
    version: 1
    fleet: leases
    env: {NATS_URL: "{{ nats_url }}", DB: "{{ db_path }}"}
    signal: {subject: job, payload: {id: "{{ id }}"}}
    bus: {jetstream: true, streams: {JOBS: [job]}, timeout: 10s}
    state: {ignore: [leases, progress]}
    agents: {worker: {python: "worker:main"}}
    survives: [crashes, errors]
"""
CRASH = """
    Scenario: a crash with the lease in hand
      When worker crashes after publish 1 for its input 1 on "job"
      And one signal is sent
      Then the fleet ends as it would have without the trouble
"""
HURRIED, LOST = "only differs when hurried", "found 0"


def leases(folder, lease, ack_wait=30):
    agent = AGENT.replace("LEASE", str(lease)).replace("ACK_WAIT", str(ack_wait))
    return Project(folder).write("worker.py", agent).write("simmatrix.yaml", CONTRACT).generate()


@pytest.mark.parametrize("claim", ["crashes", "errors"])
@pytest.mark.parametrize(("lease", "code", "words"), [(20, 0, HURRIED), (60, 1, LOST)])
def test_a_lease_is_right_only_if_it_is_shorter_than_the_ack_wait(tmp_path, claim, lease, code, words):
    done = leases(tmp_path, lease).behave(f"--tags=@survives-{claim}")
    assert (done.code, words in done.out) == (code, True), done.out


@pytest.mark.parametrize("backend", ["process"])
@pytest.mark.parametrize(("lease", "is_blamed"), [(6, False), (600, True)])
def test_so_it_is_on_real_brokers(tmp_path, backend, lease, is_blamed):
    need_backend(backend)
    project = leases(tmp_path, lease, ack_wait=8).edit("simmatrix.yaml", "timeout: 10s", "timeout: 10s, watch: 1s")
    project.edit("simmatrix.yaml", '"worker:main"', '"worker:main", consumes: job, produces: progress, durable: true')
    project.feature(CRASH)
    done = project.behave("features/own.feature", "-D", f"backend={backend}")
    assert (LOST in done.out) == is_blamed, done.out
    assert is_blamed or "0 failed" in done.out, done.out


def test_so_it_is_for_an_agent_that_pulls(tmp_path):
    pushed = 'await bus.jetstream().subscribe("job", durable="worker", cb=work, manual_ack=True, config=config)'
    pulled = """jobs = await bus.jetstream().pull_subscribe("job", durable="worker", config=config)
    while True:
        try:
            await work(*await jobs.fetch(1, timeout=5))
        except asyncio.TimeoutError:
            await asyncio.sleep(3)"""
    done = leases(tmp_path, 20).edit("worker.py", pushed, pulled).behave("--tags=@survives-crashes")
    assert (done.code, HURRIED in done.out) == (0, True), done.out


def test_no_time_is_given_to_a_message_that_has_used_up_its_deliveries(tmp_path):
    """In that time, the purge would remove the difference."""
    purge = """await asyncio.sleep(1800)
    db.execute("DELETE FROM done")
    await asyncio.Event().wait()"""
    project = leases(tmp_path, 20).edit("worker.py", "ack_wait=30", "ack_wait=30, max_deliver=1")
    done = project.edit("worker.py", "await asyncio.Event().wait()", purge).behave("--tags=@survives-crashes")
    assert (done.code, LOST in done.out, HURRIED in done.out) == (1, True, False), done.out


def handing_back(folder, max_deliver):
    """Its lease outlasts bus.watch, and it hands the message back until the lease has ended."""
    project = leases(folder, 200).edit("worker.py", "ack_wait=30", f"ack_wait=30, max_deliver={max_deliver}")
    later = "    else:\n                return await message.nak(delay=25)\n        except sqlite3.Error:"
    return project.edit("worker.py", "except sqlite3.Error:", later).behave("--tags=@survives-crashes")


def test_an_agent_that_is_still_retrying_when_the_watch_ends_is_not_blamed(tmp_path):
    done = handing_back(tmp_path, max_deliver=12)
    assert (done.code, HURRIED in done.out) == (0, True), done.out


def test_one_whose_deliveries_run_out_first_is_blamed_and_told_so(tmp_path):
    done = handing_back(tmp_path, max_deliver=3)
    assert (done.code, LOST in done.out) == (1, True), done.out
    assert 'worker never acknowledged a message on "job", which came 3 times' in done.out


def test_one_that_acknowledges_hears_nothing_of_max_deliver(tmp_path):
    done = leases(tmp_path, 60).behave("--tags=@survives-crashes")
    assert (done.code, "max_deliver" in done.out) == (1, False), done.out
