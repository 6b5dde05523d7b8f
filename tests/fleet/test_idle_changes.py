"""Stopping or starting an idle agent does not wait for the correlator's window, and hides nothing by that."""

import pytest

from simmatrix_bdd import SimFleet
from tests.support.probes import probe_project
from tests.support.projects import Project

JUDGE = {"consumes": "out", "produces": "verdict", "window": "10s"}
AGENTS = {"ear": {"consumes": "go", "produces": "out"}, "judge": JUDGE}
LATE_ECHO = """
    if os.path.exists(mark := os.environ["DB"] + ".started"):
        await asyncio.sleep(5)
        if not HANDLED:
            await say({"id": "stale"})
    open(mark, "w").close()
    await asyncio.Event().wait()
    """
CORRELATOR = """
    import asyncio, os, nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        async for _ in (await bus.subscribe("out")).messages:
            await bus.publish("verdict", b"{}")
    """


def seconds_of(fleet, change, target):
    began = fleet.world.now()
    change(target)
    return fleet.world.now() - began


def test_only_a_correlator_that_starts_or_has_work_waits_for_its_window(tmp_path):
    with SimFleet(Project.toy(tmp_path, AGENTS).contract) as fleet:
        for change, target, waits in (
            (fleet.stop, "ear", False),
            (fleet.start, "ear", False),
            (fleet.kill, "judge", False),
            (fleet.start, "judge", True),
        ):
            fleet.signal()
            assert (seconds_of(fleet, change, target) > 10) == waits, (change, target)
        fleet.signal()
        fleet.verify()


@pytest.mark.parametrize("then", ["a check", "a kill", "a signal"])
def test_what_a_restarted_agent_says_late_in_the_window_is_still_seen(tmp_path, then):
    handle = "HANDLED.append(1)\nawait say({'id': 'new'})"
    project = probe_project(tmp_path, handle, top="HANDLED = []", rest=LATE_ECHO, bus={"watch": "0s"})
    listener = '"judge": {"consumes": "out", "produces": "verdict", "window": "10s", "python": "judge:main"}, '
    project.edit("simmatrix.yaml", '"agents": {', '"agents": {' + listener).write("judge.py", CORRELATOR)
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        fleet.kill("a")
        assert seconds_of(fleet, fleet.start, "a") < 5
        if then == "a kill":
            fleet.kill("a")
        elif then == "a signal":
            fleet.signal()
        assert {"id": "stale"} in [message.json() for message in fleet.snapshot.messages]


def test_a_signal_or_a_start_follows_a_stop_at_once(tmp_path):
    with SimFleet(Project.toy(tmp_path, AGENTS | {"other": {"consumes": "go"}}).contract) as fleet:
        usual = seconds_of(fleet, lambda _: fleet.signal(), None)
        fleet.stop("other")
        assert seconds_of(fleet, fleet.start, "other") < 5
        fleet.stop("other")
        assert seconds_of(fleet, lambda _: fleet.signal(), None) < usual + 5
