"""`discover` on services written with FastStream."""

import shutil

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd import CannotTell, ContractError, frontier
from simmatrix_bdd.discover.discovery import discover_contract
from tests.predict.test_shapes import check
from tests.support.projects import TOY, Project
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")


def test_the_first_contract_of_a_shop_is_right(tmp_path):
    project = Project(shutil.copytree(TOY / "bookshop", tmp_path / "shop"))
    found = discover_contract(project.folder / "simmatrix.yaml", None, 5, claims=False)  # less than a batch or a beat
    assert found.trouble is None, found.text
    keys = YAML(typ="safe").load(found.text)
    agents = keys["agents"]
    assert keys["bus"]["ignore"] == "health.prices"
    assert agents["counter"]["produces"] == "orders.placed"
    assert """'counter' AS type FROM "orders\"""" in found.text
    assert """'packer' AS type FROM "parcels\"""" in found.text
    assert (agents["till"]["needs"], agents["till"]["retries"]) == ("bank", True)
    letters = {handler["type"]: (handler["consumes"], handler["needs"]) for handler in agents["post"]["handlers"]}
    assert letters == {"receipt": ("orders.paid", "prices"), "notice": ("parcels.packed", "prices")}
    assert agents["post"]["durable"] == ["orders.paid"]
    (loop,) = [note for note in found.notes if "without end" in note]
    for part in ("till hands a malformed message on orders.placed back", "Its traceback: ", "ValidationError"):
        assert part in loop
    contract = project.write("simmatrix.yaml", found.text).contract
    for case in frontier(contract):
        check(contract, case)
    with pytest.raises(ContractError, match=r'does not consume "orders\.pay"'):
        project.edit("simmatrix.yaml", "[orders.paid]", "[orders.pay]").generate()


WORKER = """
    import asyncio, json, os, traceback, nats, toy

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        stream = bus.jetstream()
        config = nats.js.api.ConsumerConfig(max_deliver=int(os.environ["TRIES"]))
        jobs = await stream.pull_subscribe("go", "worker", config=config)
        while True:
            try:
                batch = await jobs.fetch(1, timeout=60)
            except TimeoutError:
                continue
            for job in batch:
                try:
                    identity = json.loads(job.data)[os.environ["KEY"]]
                except Exception:
                    traceback.print_exc()
                    await job.nak()
                    continue
                await asyncio.sleep(0.8)  # as the rest of a batch is waited for
                toy.insert(("notes", identity, "worker", None, None))
                await job.ack()
"""


def discover_worker(folder, backend="in-process", *, tries=-1, key="id"):
    agents = {"worker": {"python": "worker:main", "env": {"TRIES": tries, "KEY": key}}}
    bus = {"jetstream": True, "streams": {"GO": "go"}, "quiet": "100ms"}
    project = Project.toy(folder, agents, bus=bus).write("worker.py", WORKER)
    return discover_contract(project.folder / "simmatrix.yaml", backend, 0.3, claims=False)


def test_a_late_ack_and_a_poison_message_on_real_brokers(tmp_path):
    need_backend("process")
    found = discover_worker(tmp_path, "process")
    assert (found.trouble, YAML(typ="safe").load(found.text)["agents"]["worker"]["stores"]) == (None, True)
    assert any("back without end" in note and "worker.py" in note for note in found.notes)


def test_a_worker_whose_tries_are_limited_is_not_blamed(tmp_path):
    found = discover_worker(tmp_path, tries=40)
    assert (found.trouble, [note for note in found.notes if "without end" in note]) == (None, [])


def test_a_worker_that_hands_the_signal_back_is_not_healthy(tmp_path):
    with pytest.raises(CannotTell, match=r"(?s)worker hands a message on go back without end.*KeyError: 'job'"):
        discover_worker(tmp_path, key="job")


BOUNCER = """
    import asyncio, os, nats, traceback

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        async for job in (await bus.subscribe("go")).messages:
            try:
                raise LookupError("no such job")
            except LookupError:
                traceback.print_exc()
                await bus.publish("go", job.data)
"""


def test_an_agent_that_spins_on_a_failure_is_named_with_its_traceback(tmp_path):
    agents = {"worker": {"python": "bouncer:main", "consumes": "go", "stores": True}}
    project = Project.toy(tmp_path, agents, bus={"timeout": "1s"}).write("bouncer.py", BOUNCER)
    with pytest.raises(CannotTell, match=r"(?s)fails again and again.*no such job.*bouncer\.py") as error:
        check(project.contract)
    assert "@process" not in str(error.value)
