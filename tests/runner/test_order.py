"""What a run tries first, and where `--stop` ends it."""

import json
import os
import time

import pytest

from simmatrix_bdd.runner.plan import Backlog, Plan
from simmatrix_bdd.runner.settings import Settings
from tests.fleets.planted import results, small, with_hook
from tests.runner.test_run import junit
from tests.support.projects import Project

STEPS = """
import pathlib
from behave import then

@then("{name} holds")
def holds(context, name):
    assert not pathlib.Path(f"{name}.fails").exists()
    if pathlib.Path(f"{name}.breaks").exists():
        raise OSError(name)
"""
DESK = """
import asyncio, json, os, sqlite3
import nats

async def main():
    bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1)
    db = sqlite3.connect(os.environ["DB"], isolation_level=None)

    async def take(message):
        key = json.loads(message.data)["id"]
        if not db.execute("SELECT 1 FROM notes WHERE uid = ?", ["{name}" + key]).fetchone():
            db.execute("INSERT INTO notes (uid, kind) VALUES (?, '{name}')", ["{name}" + key])
        {then}

    await bus.subscribe("go", cb=take)
    await asyncio.Event().wait()
"""
LATE_COPY = """
        seen = globals().setdefault("seen", {})
        if asyncio.get_running_loop().time() - seen.setdefault(key, asyncio.get_running_loop().time()) > 0.1:
            db.execute("INSERT INTO verdicts (uid) VALUES ('late')")
""".strip()


@pytest.fixture
def letters(tmp_path):
    scenarios = "".join(f"@own\nScenario: {name}\n  Then {name} holds\n" for name in "abcd")
    return small(tmp_path).feature(scenarios).write("features/steps/own.py", STEPS)


def desks(folder):
    agents = {name: {"consumes": "go", "stores": True, "python": f"{name}:main"} for name in ("east", "west")}
    project = Project.toy(folder, agents, survives=["restarts", "duplicates"])
    for name in agents:
        project.write(f"{name}.py", DESK.format(name=name, then=""))
    return project.generate()


def ran(project, *arguments, code):
    done = project.simmatrix("run", *arguments)
    assert done.code == code, done.out
    return [result["name"] for result in results(project)]


def test_what_went_wrong_last_time_comes_first_even_where_lines_have_moved(letters):
    letters.write("c.fails", "").write("d.breaks", "")
    assert ran(letters, "--tags=@own", code=1) == list("abcd")
    letters.edit("features/own.feature", "@own\n", "@own\nScenario: new\n  Then new holds\n@own\n")
    for name in ("c.fails", "d.breaks"):
        (letters.folder / name).unlink()
    assert ran(letters, "--tags=@own", code=0) == ["c", "d", "new", "a", "b"]
    assert ran(letters, "--tags=@own", code=0) == ["new", "a", "b", "c", "d"]


def test_a_failure_that_got_no_turn_stays_ahead(letters):
    letters.write("c.fails", "").write("d.fails", "")
    ran(letters, "--tags=@own", code=1)
    assert ran(letters, "--tags=@own", "--stop", code=1) == ["c"]
    (letters.folder / "c.fails").unlink()
    assert ran(letters, "--tags=@own", "--stop", code=1) == ["c", "d"]


@pytest.mark.parametrize(("mark", "code"), [("b.fails", 1), ("b.breaks", 2)])
def test_stop_ends_at_the_first_red_and_resume_runs_the_rest(letters, mark, code):
    done = letters.write(mark, "").simmatrix("run", "--tags=@own", "--stop")
    assert (done.code, [result["name"] for result in results(letters)]) == (code, ["a", "b"]), done.out
    assert "--stop ended the run" in done.out
    assert junit(letters).get("tests") == "2"
    assert ran(letters, "--tags=@own", "--resume", code=code) == list("abcd")
    assert "--stop" not in letters.simmatrix("explain").out


def test_stop_changes_nothing_where_all_holds(letters):
    assert ran(letters, "--tags=@own", "--stop", "--jobs=2", code=0) != []
    assert len(results(letters)) == 4
    assert json.loads(letters.read("simmatrix-results/run.json"))["finished"]


def test_a_merge_says_that_a_shard_was_stopped(letters):
    letters.write("a.fails", "")
    for number in (1, 2):
        letters.simmatrix("run", "--tags=@own", "--stop", f"--shard={number}/2", f"--out=shard{number}")
    done = letters.simmatrix("merge", "shard1", "shard2")
    assert (done.code, "Shard 1/2 did not finish." in done.out) == (1, True), done.out


@pytest.mark.parametrize("damage", ['"outcome":', '"values":null,"outcome":"failed"', '"row":"x","outcome":"failed"'])
def test_results_that_cannot_be_read_only_lose_the_order(letters, damage):
    ran(letters.write("d.fails", ""), "--tags=@own", code=1)
    letters.edit("simmatrix-results/results.jsonl", '"outcome":"failed"', damage)
    assert ran(letters, "--tags=@own", code=1) == list("abcd")


@pytest.mark.parametrize("options", [[], ["--full"]], ids=["in a file", "streamed"])
def test_a_row_that_failed_comes_first(tmp_path, options):
    project = small(tmp_path)
    ran(project, "--tags=@matrix", *options, code=0)
    cases = [result["case"] for result in results(project)]
    ran(with_hook(project, f"assert case.id != '{cases[-2]}'"), "--tags=@matrix", *options, code=2)
    ran(project, "--tags=@matrix", *options, code=2)
    assert [result["case"] for result in results(project)] == [cases[-2], *cases[:-2], cases[-1]]


def test_claims_follow_the_frontier_and_those_of_an_edited_agent_lead_them(tmp_path):
    project = desks(tmp_path)
    for name in ("east", "west"):
        os.utime(tmp_path / f"{name}.py", (0, time.time() - 3600))
    usual = [f"{name} survives {claim}" for claim in ("duplicates", "restarts") for name in ("east", "west")]
    assert ran(project, "--tags=@ci", code=0)[-4:] == usual
    project.write("west.py", project.read("west.py"))
    assert ran(project, "--tags=@ci", code=0)[-4:] == [usual[1], usual[3], usual[0], usual[2]]


def test_the_point_that_failed_comes_first_and_once_mended_all_are_tried_as_ever(tmp_path):
    project = desks(tmp_path)

    def claim(code):
        ran(project, "--tags=@survives-duplicates", code=code)
        return next(each["values"]["claim"] for each in results(project) if each["name"].startswith("west"))

    correct = claim(0)
    project.write("west.py", DESK.format(name="west", then=LATE_COPY))
    first, again = claim(1), claim(1)
    assert (first["points"], again["points"]) == (1, 0)
    assert first["point"] == again["point"]
    project.write("west.py", DESK.format(name="west", then=""))
    earlier = project.read("simmatrix-results/results.jsonl")
    assert claim(0) == correct
    project.write("simmatrix-results/results.jsonl", earlier.replace('"arranged"', '"damaged"'))
    assert claim(0) == correct


def test_a_worker_gets_one_claim_at_a_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = Plan(desks(tmp_path).contract, Settings("simmatrix.yaml", tags=("@survives",)))
    backlog = Backlog(plan, plan.positions)
    assert [len(chunk.places) for chunk in iter(lambda: backlog.take(100), None)] == [1, 1, 1, 1]
