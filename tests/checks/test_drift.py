"""When the code and the contract part, the failure says exactly where."""

import pytest

from simmatrix_bdd import FleetFailure
from tests.predict.test_shapes import check
from tests.support.projects import Project
from tests.support.rig import DOCKER, REAL, need_backend

AGENTS = {
    "source": {"consumes": "go", "produces": ["job.new", "job.log"]},
    "lookup": {"serves": "ask"},
    "worker": {"consumes": "job.new", "produces": "done"},
}


def drifting(folder, does, **keys):
    agents = AGENTS | {"worker": AGENTS["worker"] | {"x-does": does}}
    agents = {name: agent | {"service": "toy"} for name, agent in agents.items()}
    return Project.toy(folder, agents, docker=DOCKER, **keys).contract


@pytest.mark.parametrize(
    ("does", "report"),
    [
        ({"produces": "finished"}, "worker publishes on finished, but the contract says that it produces done"),
        ({"produces": ["done", "job.log"]}, "worker publishes on job.log, but"),
        ({"produces": []}, "worker got 1 message on job.new and published none on done"),
        ({"consumes": "job.old"}, "subscription to job.new, which the contract gives it; it subscribes to job.old"),
        ({"consumes": "job.*"}, r"worker subscribes to job.\* and so gets job.log, but .* it consumes job.new"),
        ({"consumes": ["job.new", "admin"]}, "(?s)worker subscribes to admin, but .*bus.ignore"),
        ({"needs": "lookup"}, "worker sends requests on ask, but the contract does not say that it needs lookup"),
        ({"serves": "ask"}, "worker subscribes to ask, but"),
    ],
)
def test_drift_is_named(tmp_path, does, report):
    with pytest.raises(FleetFailure, match=report):
        check(drifting(tmp_path, does))


def test_ignored_subjects_are_no_drift(tmp_path):
    does = {"consumes": ["job.new", "admin.reload"], "produces": ["done", "admin.stats"]}
    check(drifting(tmp_path, does, bus={"ignore": "admin.>"}))


@pytest.mark.parametrize("backend", REAL)
def test_real_brokers_show_the_same_drift(tmp_path, backend):
    need_backend(backend)
    contract = drifting(tmp_path, {"consumes": "job.*", "produces": "finished", "needs": "lookup"})
    with pytest.raises(FleetFailure) as caught:
        check(contract, backend=backend)
    for line in ("worker publishes on finished", "worker subscribes to job.*", "worker sends requests on ask"):
        assert line in str(caught.value)


PUSHED = """
    import asyncio, os, nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        stream = bus.jetstream()
        await stream.add_stream(name="GO", subjects=["go"])
        await stream.add_consumer("GO", durable_name="worker", deliver_subject="push.worker")
        async for message in (await bus.subscribe("push.worker")).messages:
            await bus.publish("done", message.data)
            await message.ack()
"""


def test_a_consumers_own_delivery_subject_is_no_drift(tmp_path, nats_server):
    agents = {"worker": {"consumes": "go", "produces": "done", "durable": True, "python": "pushed:main"}}
    project = Project.toy(tmp_path, agents, bus={"jetstream": True}).write("pushed.py", PUSHED)
    check(project.contract, backend="process")
