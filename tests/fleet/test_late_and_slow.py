"""What comes late is seen, and what is merely slow is not blamed."""

import textwrap

import pytest

from simmatrix_bdd import FleetFailure, SimFleet, frontier
from simmatrix_bdd.faults.catalog import CHAOS_FAULTS
from simmatrix_bdd.faults.chaos.dropped import Dropped
from simmatrix_bdd.faults.chaos.duplicated import Duplicated
from simmatrix_bdd.faults.chaos.paused import Paused
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import RECOVER, SIGNAL, Resume, Start, Stop
from tests.support.projects import Project
from tests.support.rig import need_backend

WORKER = """
    import asyncio, hashlib, json, os, sqlite3
    from contextlib import closing
    import nats

    def save(uid='same'):
        with closing(sqlite3.connect(os.environ["DB"])) as db, db:
            db.execute("INSERT INTO notes VALUES (?, 'w', NULL, NULL)", [uid])

    async def main():
        bus, backlog = await nats.connect(os.environ["BUS"]), []
        async def handle(message):
            {handle}
        await bus.subscribe("job", cb=handle)
        while True:
            await asyncio.sleep(7)
            {meanwhile}
"""
DONE = 'await bus.publish("done", b"ok")'


def working(folder, handle, meanwhile="pass", worker=None, **keys):
    worker = {"consumes": "job", "python": "worker:main"} | (worker or {"produces": "done"})
    records = {"schema": "toy.sql", "queries": {"records": "SELECT uid AS id, kind AS type FROM notes"}}
    project = Project.toy(folder, {"s": {"consumes": "go", "produces": "job"}, "w": worker}, database=records, **keys)
    return project.write("worker.py", WORKER.format(handle=handle, meanwhile=meanwhile)).contract


def verify(contract, *events, backend="in-process"):
    with SimFleet(contract, backend=backend) as fleet:
        for event in events or [SIGNAL]:
            fleet.apply(event)
        if RECOVER not in events:
            fleet.verify()


@pytest.mark.parametrize(
    ("handle", "meanwhile", "worker"),
    [
        (f"{DONE}; await asyncio.sleep(3); {DONE}", "pass", None),
        (f"{DONE}; backlog.append(1)", f"backlog and backlog.pop() and {DONE}", None),
        ("save(); asyncio.get_running_loop().call_later(29, save)", "pass", {"stores": True}),
    ],
)
def test_a_duplicate_that_a_timer_brings_is_seen_within_bus_watch(tmp_path, handle, meanwhile, worker):
    contract = working(tmp_path, handle, meanwhile, worker)
    with pytest.raises(FleetFailure, match=r"w +1 +2 +unexpected"):
        verify(contract)
    with pytest.raises(FleetFailure, match="did not recover"):
        verify(contract, RECOVER)
    verify(working(tmp_path, handle, meanwhile, worker, bus={"watch": "1s"}))


def test_watching_does_not_part_two_signals_or_outlast_an_agents_patience(tmp_path):
    with SimFleet(working(tmp_path, DONE)) as fleet:
        fleet.signal()
        fleet.signal()
        first, second = fleet.snapshot.signals
        assert second.time - first.time < 1 < 20 < fleet.world.now()
    asking = f'await bus.request("ask", timeout=10); {DONE}'
    agents = {
        "w": {"consumes": "job", "produces": "done", "needs": "q", "python": "worker:main"},
        "q": {"serves": "ask"},
    }
    project = Project.toy(tmp_path, {"s": {"consumes": "go", "produces": "job"}} | agents)
    with SimFleet(project.write("worker.py", WORKER.format(handle=asking, meanwhile="pass")).contract) as fleet:
        fleet.apply(Paused("q"))
        fleet.signal()
        assert len(fleet.snapshot.messages) == 1
        fleet.apply(Resume("q"))
        fleet.verify()


@pytest.mark.parametrize("fault", ["duplicated", "reordered", "dropped"])
@pytest.mark.parametrize("worker", [None, {"stores": True}])
def test_a_slow_agent_recovers_though_nothing_that_it_makes_has_an_id(tmp_path, fault, worker):
    contract = working(tmp_path, f"await asyncio.sleep(12); {'save()' if worker else DONE}", worker=worker)
    verify(contract, CHAOS_FAULTS[fault]("s"), SIGNAL, RECOVER)


@pytest.mark.parametrize("worker", [None, {"stores": True}])
def test_a_slow_agent_recovers_on_a_real_broker(tmp_path, worker):
    need_backend("process")
    contract = working(tmp_path, f"await asyncio.sleep(3.5); {'save()' if worker else DONE}", worker=worker)
    verify(contract, Duplicated("s"), SIGNAL, RECOVER, backend="process")


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_a_late_answer_to_an_old_signal_does_not_pass_for_the_fresh_ones(tmp_path, backend):
    need_backend(backend)
    one_behind = 'backlog.append(message.data); backlog[1:] and await bus.publish("done", backlog[-2])'
    with pytest.raises(FleetFailure, match="did not recover"):
        verify(working(tmp_path, one_behind, bus={"timeout": "10s"}), SIGNAL, RECOVER, backend=backend)


DURABLE = """
    import asyncio, os, nats
    from nats.js.api import ConsumerConfig

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        stream = bus.jetstream()
        await stream.add_stream(name="GO", subjects=["go"])
        config = ConsumerConfig(ack_wait=3, max_deliver=2)
        async for message in (await stream.subscribe("go", durable="w", config=config)).messages:
            await bus.publish("done", message.data)
            if {acknowledges} or message.metadata.num_delivered > 1:
                await message.ack()
"""


def test_on_a_real_broker_an_unacknowledged_delivery_is_waited_out(tmp_path):
    need_backend("process")
    agents = {"w": {"consumes": "go", "produces": "done", "durable": True, "python": "durable:main"}}
    project = Project.toy(tmp_path, agents, bus={"jetstream": True})
    verify(project.write("durable.py", DURABLE.format(acknowledges=True)).contract, backend="process")
    with pytest.raises(FleetFailure, match=r"w +1 +2 +unexpected"):
        verify(project.write("durable.py", DURABLE.format(acknowledges=False)).contract, backend="process")


def test_watching_a_busy_poller_is_not_taken_for_a_hang(tmp_path):
    poller = "while True: hashlib.pbkdf2_hmac('sha256', b'', b'', 1500); await asyncio.sleep(0.01)"
    verify(working(tmp_path, DONE, poller, bus={"timeout": "3s", "watch": "150s"}))


def test_a_redelivery_that_the_agent_asked_for_is_no_duplicate(tmp_path):
    need_backend("process")
    agents = {"w": {"consumes": "go", "produces": "done", "durable": True, "python": "durable:main"}}
    project = Project.toy(tmp_path, agents, bus={"jetstream": True}, validators="no-duplicates")
    project.write("durable.py", DURABLE.format(acknowledges=True))
    retry = "if message.metadata.num_delivered == 1:\n            await message.nak()\n            continue\n        "
    verify(project.edit("durable.py", "await bus.publish", f"{retry}await bus.publish").contract, backend="process")


CALLER = """
    import asyncio, os, nats

    async def main():
        bus, backlog = await nats.connect(os.environ["BUS"]), []

        async def bill(order):
            try:
                await bus.request("ask", timeout=0.2)
            except nats.errors.Error:
                return False
            await bus.publish("done", order)
            return True

        async def handle(message):
{handle}

        await bus.subscribe("go", cb=handle)
        await asyncio.Event().wait()
"""


def calling(folder, handle):
    agents = {
        "w": {"consumes": "go", "produces": "done", "needs": "q", "python": "caller:main"},
        "q": {"serves": "ask"},
    }
    code = CALLER.format(handle=textwrap.indent(handle, " " * 12))
    return Project.toy(folder, agents, bus={"timeout": "8s"}).write("caller.py", code).contract


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_a_handler_with_a_backlog_recovers_only_if_it_gets_to_the_fresh_signal(tmp_path, backend):
    need_backend(backend)
    events = Dropped("q"), SIGNAL, RECOVER
    drain = "backlog.append(message.data)\n{} backlog and await bill(backlog[0]):\n    backlog.pop(0)"
    verify(calling(tmp_path, drain.format("while")), *events, backend=backend)
    with pytest.raises(FleetFailure, match=r"(?s)did not recover.*w +1 +0 +missing"):
        verify(calling(tmp_path, drain.format("if")), *events, backend=backend)


SLOW_CALL = "await asyncio.sleep(3)\nawait bill(message.data)"
RETRIES = "for pause in (1, 2, 4):\n    if await bill(message.data):\n        return\n    await asyncio.sleep(pause)"


@pytest.mark.parametrize(
    ("handle", "backend"), [(SLOW_CALL, "in-process"), (SLOW_CALL, "process"), (RETRIES, "in-process")]
)
def test_a_caller_meets_the_outage_that_a_generated_scenario_has_for_it(tmp_path, handle, backend):
    need_backend(backend)
    contract = calling(tmp_path, handle)
    with SimFleet(
        contract, next(case for case in frontier(contract) if Stop("q") in case.timeline), backend=backend
    ) as fleet:
        assert len(fleet.run().messages) == 2
        fleet.verify()


def test_retries_run_out_before_a_repair_and_a_signal_wherever_the_scenario_came_from(tmp_path):
    contract = calling(tmp_path, RETRIES)
    case = CaseBuilder(contract).then(Stop("q"), SIGNAL, Start("q"), SIGNAL).build()
    assert case not in frontier(contract)
    with SimFleet(contract, case) as fleet:
        assert len(fleet.run().messages) == 1
        fleet.verify()


def test_a_scenario_of_ones_own_can_count_on_retries(tmp_path):
    with SimFleet(calling(tmp_path, RETRIES)) as fleet:
        fleet.stop("q")
        fleet.signal()
        fleet.start("q")
        assert len(fleet.snapshot.messages) == 1


SAVE_ID = "save(json.loads({})['id'])"


@pytest.mark.parametrize(("deed", "worker"), [('await bus.publish("done", {})', None), (SAVE_ID, {"stores": True})])
def test_recovery_leaves_out_a_late_first_answer_to_an_old_signal_but_not_a_second(tmp_path, deed, worker):
    fresh, old = deed.format("message.data"), deed.format("backlog[0]")
    catching_up = f"backlog.append(message.data); backlog[1:] and [{fresh}, {old}]"
    verify(working(tmp_path, catching_up, worker=worker), SIGNAL, RECOVER)
    repeating = f"backlog.append(message.data); {fresh}; backlog[1:] and {old}"
    with pytest.raises(FleetFailure, match=r"(?s)did not recover.*w +1 +2 +unexpected"):
        verify(working(tmp_path, repeating, worker=worker), SIGNAL, RECOVER)
