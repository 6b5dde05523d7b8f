"""Races that no await opens are found by trying other schedules, which can be pasted."""

import json
import re

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.fleets.tollroads import results, scenario
from tests.support.probes import probe_project
from tests.support.projects import Project

TILL = """
    import asyncio, os, sqlite3, nats

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        db = sqlite3.connect(os.environ["DB"], isolation_level=None)
        async for _ in (await bus.subscribe("go", "tills")).messages:
            (coins,) = db.execute("SELECT coins FROM till").fetchone()
            db.execute("UPDATE till SET coins = ? + 1", [coins])
            await bus.publish("out", b"1")
    """
RACE, MENDED = 'coins = ? + 1", [coins]', 'coins = coins + 1"'


@pytest.fixture
def till(tmp_path):
    agent = {"queue": True, "instances": [1, 2], "survives": "concurrency"}
    project = probe_project(tmp_path, agent=agent, database={"schema": "till.sql"})
    return project.write("probe.py", TILL).write("till.sql", "CREATE TABLE till (coins); INSERT INTO till VALUES (0);")


def test_a_race_that_takes_two_instances_passes_with_one_and_the_run_says_so(till):
    contract = json.loads(till.read("simmatrix.yaml"))
    contract["agents"]["a"]["instances"] = [1]
    done = till.write("simmatrix.yaml", json.dumps(contract)).generate().behave("--tags=@survives")
    assert (done.code, "not raced against a second instance" in done.out) == (0, True), done.out


def test_a_lost_update_is_found_and_its_steps_fail_until_it_is_mended(till):
    assert till.generate().behave("--tags=@survives", "-Dschedules=0").code == 0
    found = till.behave("--tags=@survives")
    assert re.search(r"It takes this order: a-\d is held up at its query 2 \(UPDATE till", found.out), found.out
    assert "may be out of date by then: SELECT coins FROM till" in found.out
    assert "not raced against a second instance" not in found.out
    steps = re.findall(
        r"(?m)^ +((?:Given|When|And|Then) .*)", found.out.partition("Paste to repeat it:")[2].partition("rerun")[0]
    )
    assert sum("held up" in step for step in steps) == 1
    pasted = till.feature(scenario(*steps)).behave("features/own.feature")
    assert "coins=1" in pasted.out
    assert pasted.code == 1
    assert till.edit("probe.py", RACE, MENDED).behave("features/own.feature").code == 0


@pytest.mark.parametrize(("budget", "is_all"), [(1, False), (200, True)])
def test_the_result_says_how_many_were_tried_and_whether_that_was_all(till, budget, is_all):
    done = till.edit("probe.py", RACE, MENDED).generate().simmatrix("run", "--tags=@survives", f"-Dschedules={budget}")
    assert done.code == 0, done.out
    (claim,) = [line["values"]["claim"] for line in results(till).values()]
    assert claim["exhaustive"] == is_all
    assert 1 <= claim["schedules"] <= budget
    assert ("and there are more" in done.out) != is_all


def test_steps_that_cannot_meet_get_no_schedule(till):
    till.edit(
        "probe.py", 'os.environ["DB"], isolation_level=None)', '":memory:"); db.executescript(open("till.sql").read())'
    )
    till.generate().simmatrix("run", "--tags=@survives")
    (line,) = results(till).values()
    assert (line["outcome"], line["values"]["claim"].get("schedules")) == ("passed", None)


@pytest.mark.parametrize(
    ("step", "options", "code", "words"),
    [
        ("a-1 is held up at its query 9", [], 0, "did not happen"),
        ("a-7 is held up at its query 1", [], 1, 'there is no instance "a-7"'),
        ("a-1 is held up at its query 1", ["-Dschedules=many"], 1, "wanted a whole number"),
    ],
)
def test_a_departure_that_cannot_be_made_is_told_of(till, step, options, code, words):
    steps = f"When {step}", "And one signal is sent", "Then the published messages are exactly a"
    done = till.feature(scenario(*steps)).behave(*options)
    assert (done.code, words in done.out) == (code, True), done.out


def test_messages_from_other_hosts_come_in_an_order_that_the_seed_draws(tmp_path):
    agents = {name: {"consumes": "go", "produces": name} for name in "bcd"}
    contract = Project.toy(tmp_path, {"a": {"consumes": list("bcd")}} | agents).contract
    case = CaseBuilder(contract).place([[name] for name in "abcd"]).then(SIGNAL).build()

    def order(seed):
        with SimFleet(contract, case, seed=seed) as fleet:
            fleet.run()
        return tuple(each.subject for each in fleet.history.delivered if each.instance == "a-1")

    assert len(set(map(order, range(12)))) > 3
    assert order(5) == order(5)


@pytest.mark.parametrize(
    ("lock", "code"), [("", 1), ("fcntl.flock(guard, fcntl.LOCK_EX)", 0), ("fcntl.lockf(guard, 2)", 0)]
)
def test_a_counter_in_a_file_needs_its_lock(till, lock, code):
    count = f"""import fcntl, pathlib
            file = pathlib.Path(os.environ["DB"] + ".count")
            with open(f"{{file}}.lock", "w") as guard:
                {lock}
                file.touch()
                coins = int(file.read_text() or 0)
                file.write_text(str(coins + 1))
            db.execute("INSERT INTO till VALUES (?)", [coins])"""
    queries = TILL[TILL.index("(coins,) =") : TILL.index("\n            await bus.publish")]
    done = till.write("probe.py", TILL.replace(queries, count)).generate().behave("--tags=@survives")
    assert (done.code, "is held up at its file" in done.out) == (code, bool(code)), done.out
