"""Each fault really happens, and is really undone, on every backend that claims it."""

import contextlib
import re
from collections import Counter
from typing import get_args

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.contract.keys.fleet import FaultName
from simmatrix_bdd.faults.catalog import CHAOS_FAULTS
from simmatrix_bdd.faults.chaos.broker import BrokerRestart
from simmatrix_bdd.faults.chaos.corrupted import Corrupted
from simmatrix_bdd.faults.chaos.delayed import Delayed
from simmatrix_bdd.faults.chaos.dropped import Dropped
from simmatrix_bdd.faults.chaos.duplicated import Duplicated
from simmatrix_bdd.faults.chaos.error import Error
from simmatrix_bdd.faults.chaos.killed import Killed
from simmatrix_bdd.faults.chaos.malformed import Malformed
from simmatrix_bdd.faults.chaos.paused import Paused
from simmatrix_bdd.faults.chaos.reordered import Reordered
from simmatrix_bdd.scenario.events import HEAL, RECOVER, SIGNAL, Chaos, Resume, Stop
from tests.support.projects import Project
from tests.support.rig import ALL, DOCKER, need_backend

LINE = {
    "s": {"consumes": "go", "produces": ["one", "two"], "stores": True},
    "k": {"consumes": ["one", "two"], "stores": True},
}
ANYWHERE = {name: agent | {"service": "toy"} for name, agent in LINE.items()}


@pytest.fixture(params=ALL)
def chaos(request, tmp_path):
    need_backend(request.param)
    with SimFleet(Project.toy(tmp_path, ANYWHERE, docker=DOCKER).contract, backend=request.param) as fleet:
        yield fleet


def undergo(chaos, *events):
    """What was delivered to the sink during these events."""
    before = len(chaos.history.delivered)
    for event in events:
        chaos.apply(event)
    return [message for message in chaos.history.delivered[before:] if message.instance == "k-1"]


def stored(chaos):
    return Counter(row["type"] for row in chaos.snapshot.rows("records"))


def test_the_contract_names_exactly_the_fault_modules():
    assert set(get_args(FaultName)) == set(CHAOS_FAULTS)


def test_faults_in_messages(chaos):
    def under(*faults):
        got = undergo(chaos, *faults, SIGNAL)
        sent = chaos.history.signals[-1].time
        chaos.apply(HEAL)
        return [(m.subject, m.json() is not None, m.time - sent >= 0.7) for m in got]

    assert under(Dropped("s")) == []
    assert under(Delayed("s", "700ms")) == [("one", True, True), ("two", True, True)]
    assert [item[:2] for item in under(Reordered("s"))] == [("two", True), ("one", True)]
    twice_and_broken = under(Duplicated("s"), Corrupted("s-1"))
    assert [item[:2] for item in twice_and_broken] == [("one", False)] * 2 + [("two", False)] * 2
    chaos.apply(RECOVER)


def test_a_paused_agent_does_nothing_and_then_catches_up(chaos):
    undergo(chaos, Paused("k"), SIGNAL)
    assert stored(chaos) == {"s": 1}
    undergo(chaos, Resume("k"))
    assert stored(chaos) == {"s": 1, "k": 2}


def test_an_agent_killed_while_handling_acted_on_the_signal_and_passed_nothing_on(chaos):
    assert undergo(chaos, Killed("s")) == []
    assert [message.instance for message in chaos.history.delivered] == ["s-1"]
    assert chaos.world.exit_status("s-1") == -9
    assert stored(chaos) == {"s": 1}
    assert len(undergo(chaos, RECOVER)) == 2


def test_injected_messages_reach_only_their_target(chaos):
    got = undergo(chaos, Malformed("k"), Malformed("k", "<x>"), Error("k", 'a "b"'))
    on_one = [message for message in got if message.subject == "one"]
    assert [m.json() for m in on_one[:3] + on_one[4:]] == [None, ["wrong", "shape"], {}, None, {"error": 'a "b"'}]
    assert len(on_one[3].payload) > 1_000_000
    assert got == chaos.history.delivered
    chaos.apply(RECOVER)


def test_no_injected_message_is_larger_than_the_broker_takes(tmp_path):
    with SimFleet(Project.toy(tmp_path, LINE, bus={"max_payload": "4KB"}).contract) as fleet:
        assert 3900 < max(len(message.payload) for message in undergo(fleet, Malformed("k"))) <= 4096


def test_a_restarted_broker_is_survived_only_by_clients_that_reconnect(chaos, tmp_path):
    assert len(undergo(chaos, BrokerRestart("k"), RECOVER)) == 2
    (tmp_path / "other").mkdir()
    (tmp_path / "other/more.yml").write_text(f"services: {{toy: {{volumes: ['{tmp_path}/other:/toy:ro']}}}}")
    project = Project.toy(tmp_path / "other", ANYWHERE, docker=DOCKER | {"compose": [DOCKER["compose"], "more.yml"]})
    project.edit("toy.py", "reconnect_time_wait=0.2", "allow_reconnect=False")
    project.edit(
        "toy.py", "    await asyncio.Event().wait()", "    while bus.is_connected:\n        await asyncio.sleep(0.05)"
    )
    with SimFleet(project.contract, backend=chaos.backend) as fleet, pytest.raises(FleetFailure, match="exited"):
        fleet.apply(BrokerRestart("k"))


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([Stop("s"), Dropped("s")], "would strike nothing"),
        ([Resume("s")], "not paused"),
        ([Stop("s"), Killed("k")], "nothing of the signal reached k"),
        ([Chaos(0)], "wanted 1 to"),
    ],
)
def test_a_fault_that_would_do_nothing_is_an_error(tmp_path, events, words):
    with SimFleet(Project.toy(tmp_path, LINE).contract) as fleet, pytest.raises(CannotTell, match=words):
        undergo(fleet, *events)


@pytest.mark.parametrize("deaf", [False, True])
def test_recovery_waits_for_a_slow_agents_backlog_and_does_not_count_it(tmp_path, deaf):
    slow = f"await asyncio.sleep(0.8)\n        if {deaf} and len(self.done) > 1: return\n        event = cause |"
    project = Project.toy(tmp_path, {"s": LINE["s"]}).edit("toy.py", "event = cause |", slow)
    with SimFleet(project.contract) as fleet, pytest.raises(FleetFailure) if deaf else contextlib.nullcontext():
        undergo(fleet, Paused("s"), SIGNAL, RECOVER)
    assert len(fleet.snapshot.rows("records")) == (1 if deaf else 2)


STORM = """
    Scenario: storm
      Given the agents run on a host each
      When chaos of intensity 12 strikes
      Then the fleet recovers
"""


def test_chaos_repeats_with_its_seed(tmp_path):
    contract = Project.toy(tmp_path, LINE, faults=["dropped", "delayed", "paused", "killed", "broker"]).contract

    def drawn(seed):
        with SimFleet(contract, seed=seed) as fleet:
            undergo(fleet, Chaos(5), RECOVER)
            return [played.events[0] for played in fleet.player.played if played.drawn]

    assert drawn(1) == drawn(1) != drawn(2)
    assert len(drawn(1)) == 5


def test_a_chaos_failure_shrinks_to_the_two_faults_that_it_takes_and_can_be_pasted(tmp_path):
    project = Project.toy(tmp_path, LINE, faults=["error", "malformed", "reordered", "delayed"]).feature(STORM)
    assert project.behave("-D", "seed=3").code == 0
    sulking = """
        self.insults = getattr(self, "insults", set()) | {m for m in (b"error", b"wrong") if m in message.data[:20]}
        if len(self.insults) == 2:
            return
        try:
            event = json"""
    done = project.edit("toy.py", "\n        try:\n            event = json", sulking).behave("-D", "seed=3")
    assert done.code == 1
    assert re.search(r"CHAOS [\d.]+s \w receives the error", done.out)
    assert "Chaos with seed 3 shrinks to 2 of its 12 faults, the fewest:" in done.out
    pasted = done.out[done.out.index("  Scenario: Recovery") : done.out.index("rerun:")]
    assert sorted(re.findall(r"receives (\w+ \w+)", pasted)) == ["a malformed", "the error"]
    again = project.feature(pasted).behave("-D", "seed=3")
    assert (again.code, "The fleet did not recover" in again.out) == (1, True), again.out


def test_the_shrinker_does_not_take_another_failure_for_the_one_that_it_began_with(tmp_path):
    """Without the error that arms it, the sink stores nothing; with it, a malformed message is fatal."""
    two_defects = """
        if AGENT == "k":
            self.armed = getattr(self, "armed", False) or b"error" in message.data[:20]
            if self.armed and b"wrong" in message.data[:20]:
                os._exit(3)
            if not self.armed:
                return
        try:
            event = json"""
    project = Project.toy(tmp_path, LINE, faults=["error", "malformed"]).feature(STORM)
    done = project.edit("toy.py", "\n        try:\n            event = json", two_defects).behave()
    assert "k-1 exited with status 3" in done.out
    pasted = done.out[done.out.index("  Scenario: Recovery") : done.out.index("rerun:")]
    assert re.findall(r"k receives (\w+ \w+)", pasted) == ["the error", "a malformed"]


ASKING = """
    import json, os, urllib.request
    import nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        async for message in (await bus.subscribe("go")).messages:
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "?"}]}).encode()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(os.environ["MODEL"] + "/v1/chat/completions", body) as answer:
                if b"sulk" in answer.read() and b"error" in message.data:
                    return
            await bus.publish("out", message.data)
"""


def test_a_replay_has_the_steps_of_the_scripted_model(tmp_path):
    need_backend("process")
    agents = {"a": {"consumes": "go", "produces": "out", "python": "asking:main", "env": {"MODEL": "{{ llm_url }}"}}}
    project = Project.toy(tmp_path, agents, faults=["error"], llm={}, backend="process").write("asking.py", ASKING)
    steps = [
        'Given the model replies to "m" with "fine"',
        "When one signal is sent",
        'And the model replies to "m" with "sulk"',
        'And the model repeats its last reply to "m"',
    ]
    done = project.feature("\n".join(["Scenario: s", *steps, "And chaos of intensity 2 strikes"])).behave()
    assert "shrinks to 1 of its 1 faults" in done.out
    assert "\n    ".join([*steps, 'And a receives the error "service unavailable"']) in done.out


def test_a_slow_agent_is_killed_only_when_it_publishes(tmp_path):
    project = Project.toy(tmp_path, LINE).edit(
        "toy.py", "        event = cause |", "        await asyncio.sleep(9)\n        event = cause |"
    )
    with SimFleet(project.contract) as fleet:
        assert undergo(fleet, Killed("s")) == []
        assert stored(fleet) == {"s": 1}
