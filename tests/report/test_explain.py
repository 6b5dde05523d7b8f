import random

import pytest

from simmatrix_bdd.predict.rows import Rows
from simmatrix_bdd.report.findings import Findings
from tests.fleets.planted import AGENTS, SMALL, pretended, small
from tests.support.projects import Project

FULL = ("run", "--full", "--tags=@matrix")


def apart(row, one, other):
    return not {one, other} & set(row.down) and not any({one, other} <= set(host) for host in row.hosts)


def mics(row):
    return dict(row.instances)["mic"]


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    further = {name: {"consumes": "sound", "produces": f"found.{name}"} for name in ("jay", "tit")}
    return Project.toy(tmp_path_factory.mktemp("six"), AGENTS | further).contract


def causes(contract, folder, fails):
    return [cause.text for cause in Findings(pretended(contract, folder, fails)).causes]


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda r: "crow" in r.down, "crow is down"),
        (lambda r: len(r.hosts) >= 3, "the fleet runs on 3 or more hosts"),
        (lambda r: "crow" in r.down and mics(r) > 1, "crow is down and mic has 2 or more instances"),
        (lambda r: mics(r) == 2 and apart(r, "owl", "judge"), "mic has exactly 2 instances and owl and judge are on"),
        (
            lambda r: "jay" in r.down and "tit" not in r.down and mics(r) == 3 and apart(r, "mic", "owl"),
            "jay is down, tit is up, mic has 3 or more instances, and mic and owl are on different hosts",
        ),
    ],
)
def test_the_exact_condition_is_named(contract, tmp_path, fails, words):
    (text,) = causes(contract, tmp_path, fails)
    number = sum(map(fails, Rows(contract)))
    assert text.startswith(f"fails whenever {words}")
    assert text.endswith(f": {number:,} of {number:,} such rows, and no other")


def test_two_unrelated_defects_are_separated(contract, tmp_path):
    found = causes(contract, tmp_path, lambda r: ("crow" in r.down and mics(r) > 1) or apart(r, "owl", "judge"))
    assert [text.partition(":")[0] for text in found] == [
        "fails whenever owl and judge are on different hosts",
        "fails whenever crow is down and mic has 2 or more instances",
    ]
    assert not any("no other" in text for text in found)


@pytest.mark.parametrize("rate", [0.005, 0.1, 0.6])
def test_random_failures_fit_no_condition(contract, tmp_path, rate):
    dice = random.Random(1)
    (text,) = causes(contract, tmp_path, lambda _: dice.random() < rate)
    assert text.endswith("failures fit no condition")


def test_a_defect_is_found_among_noise(contract, tmp_path):
    dice = random.Random(2)
    defect, noise = causes(contract, tmp_path, lambda r: ("owl" in r.down and mics(r) > 1) or dice.random() < 0.03)
    assert defect.startswith("fails whenever owl is down and mic has 2 or more instances:")
    assert "fit no condition" in noise


def test_an_intermittent_defect_is_narrowed_down_but_not_called_certain(contract, tmp_path):
    dice = random.Random(3)
    (text,) = causes(contract, tmp_path, lambda r: "owl" in r.down and dice.random() < 0.3)
    assert "fit no condition. In all of them owl is down" in text


DEFECT = """
import asyncio, json, os
import nats, toy

async def main():
    '''Goes wrong by what it sees: its peers' roll call, the broker that each is on, and who answers not at all.'''
    bus = await nats.connect(os.environ["BUS"])
    peers = {}

    async def answer(message):
        await bus.publish("present", json.dumps([toy.ME, os.environ["WHERE"]]).encode())

    async def note(message):
        peers.update([json.loads(message.data)])

    async def act(handler, *arguments):
        await bus.publish("roll-call")
        await asyncio.sleep(0.05)
        if not (%s):
            await honest(handler, *arguments)

    await bus.subscribe("roll-call", cb=answer)
    if toy.AGENT == "mic":
        await bus.subscribe("present", cb=note)
        honest, toy.Handler.act = toy.Handler.act, act
    await toy.main()
"""


@pytest.mark.parametrize(
    ("defect", "words", "smallest"),
    [
        ("'crow-1' not in peers", "crow is down: 6 of 6", "crow down, one host"),
        (
            "'crow-1' not in peers and 'mic-2' in peers",
            "crow is down and mic has 2 or more instances: 3 of 3",
            "crow down, one host, mic x2",
        ),
        (
            "'crow-1' not in peers and 'mic-2' in peers and peers.get('owl-1') not in (None, peers['mic-1'])",
            "crow is down, mic has 2 or more instances, and mic and owl are on different hosts: 1 of 1",
            "crow down, a host each, mic x2",
        ),
    ],
)
def test_defects_planted_in_running_agents_are_named(tmp_path, defect, words, smallest):
    keys = {"python": "planted:main", "env": {"WHERE": "{{ host }}"}}
    agents = {name: agent | keys for name, agent in (SMALL | {"crow": AGENTS["crow"]}).items()}
    project = Project.toy(tmp_path, agents, bus={"ignore": ["roll-call", "present"]})
    project.write("planted.py", DEFECT % defect).generate()
    done = project.simmatrix(*FULL)
    assert done.code == 1
    assert f"fails whenever {words} such row" in done.out
    # On real brokers the roll call may be too slow for the defect to show, which the summary then says.
    lines = "\n".join(line for line in done.out.splitlines() if "passed on real brokers" not in line)
    assert f", and no other\n  smallest: {smallest} (case" in lines
    assert "the same when run again" in done.out
    if "owl" in defect:
        assert project.simmatrix("explain", "simmatrix-results").out in done.out


def test_a_failure_that_does_not_repeat_is_called_that_and_still_fails_the_run(tmp_path):
    project = small(tmp_path).write(
        "features/environment.py",
        """
        from simmatrix_bdd.environment import *
        import pathlib

        def before_scenario(context, scenario, ours=before_scenario):
            ours(context, scenario)
            if not pathlib.Path("once").exists():
                pathlib.Path("once").touch()
                scenario.steps[-1].name = "the published messages are exactly none"
        """,
    )
    done = project.simmatrix(*FULL)
    assert done.code == 1
    assert "1 of 1 failure did not repeat" in done.out
    assert "whenever" not in done.out


def test_an_open_question_that_passes_on_a_failing_case_leaves_the_cause_exact(tmp_path):
    judge = AGENTS["judge"] | {"can_fail": False}
    pending = {"down": "owl", "reason": "Undecided.", "then": "the DB has exactly 1 entity"}
    project = Project.toy(tmp_path, AGENTS | {"judge": judge}, pending=[pending]).generate()
    project.edit("features/agent_failure.feature", "| owl  | crow      | 1, from", "| owl  | crow      | 2, from")
    done = project.simmatrix("run", "--tags=@ci")
    assert "fails whenever owl is down: 1 of 1 such case, and no other" in done.out, done.out


def test_a_cause_never_blames_hosts_where_there_is_only_one(tmp_path):
    contract = Project.toy(tmp_path, AGENTS, matrix={"topology": False}).contract
    folder = pretended(contract, tmp_path, lambda row: not {"owl", "crow"} & set(row.down))
    (cause,) = Findings(folder).causes
    assert cause.text.startswith("fails whenever owl is up and crow is up")
