"""What a real broker would forget in a restart, the simulator does not pretend to keep."""

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.faults.chaos.broker import BrokerRestart
from tests.support.probes import probe_project

CONSUMER = """
    await bus.jetstream().add_consumer("JOBS", durable_name="reader", mem_storage={in_memory})
    await say(1)
"""


def restart_the_broker(folder, *, in_memory):
    bus = {"jetstream": True, "streams": {"JOBS": ["jobs"]}}
    with SimFleet(probe_project(folder, CONSUMER.format(in_memory=in_memory), bus=bus).contract) as fleet:
        fleet.signal()
        fleet.apply(BrokerRestart("a", ""))
        return len(fleet.snapshot.messages)


def test_a_durable_consumer_in_memory_is_refused_and_one_in_a_file_is_not(tmp_path):
    assert restart_the_broker(tmp_path / "file", in_memory=False) == 1
    with pytest.raises(CannotTell, match="keeps a durable consumer in memory"):
        restart_the_broker(tmp_path / "memory", in_memory=True)
