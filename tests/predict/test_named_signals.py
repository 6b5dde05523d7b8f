"""An agent, or a handler, that only a named signal reaches meets each trouble with that signal."""

import pytest

from simmatrix_bdd.features import short_steps
from tests.support.projects import Project

AGENTS = {
    "desk": {"consumes": "go", "stores": True},
    "warden": {"consumes": "alarm", "stores": True, "queue": True, "instances": [1, 2], "python": "warden:main"},
}
SIGNALS = {"fire": {"subject": "alarm", "payload": {"id": "{{ id }}"}}}
WARDEN = """
    import os, pathlib, toy

    async def main():
        mark = pathlib.Path(os.environ["DB"] + os.environ["ME"])
        if {forgets} and mark.exists():
            toy.SPEC["stores"] = False
        mark.touch()
        await toy.main()
"""


def fleet(folder, *, forgets):
    project = Project.toy(folder, AGENTS, signals=SIGNALS, faults=["paused"], matrix={"topology": True})
    return project.write("warden.py", WARDEN.format(forgets=forgets)).generate()


@pytest.mark.parametrize("most_agents", [16, 0], ids=["told", "in tables"])
def test_one_that_stores_nothing_after_a_restart_is_found(tmp_path, monkeypatch, most_agents):
    monkeypatch.setattr(short_steps, "_MOST_AGENTS", most_agents)
    done = fleet(tmp_path, forgets=False).behave("--tags=@ci")
    assert done.code == 0, done.out
    done = fleet(tmp_path, forgets=True).behave("--tags=@ci")
    assert done.code == 1
    (failing,) = done.out.partition("Failing scenarios:\n")[2].partition("\n\n")[0].splitlines()
    assert "fire" in failing


def test_no_title_says_that_nothing_is_lost_without_it(tmp_path):
    project = fleet(tmp_path, forgets=False)
    text = "".join(project.read(f"features/{name}.feature") for name in ("agent_failure", "topology", "multiplicity"))
    assert "With warden down: the usual signal is not affected" in text
    for trouble in ("warden down", "warden stopped"):
        assert f"After the signal fire with {trouble}, the fleet keeps nothing" in text
    assert "After the signal fire with warden running 2 times, nothing is lost" in text
    assert "After the signal fire with warden cut off" in text


DESK = {
    "handlers": [
        {"consumes": "go", "type": "visit", "stores": True},
        {"consumes": "alarm", "type": "evacuation", "stores": True, "produces": "out"},
    ],
    "python": "desk:main",
}
SECOND_HANDLER = """
    import os, pathlib, toy

    async def main():
        mark = pathlib.Path(os.environ["DB"] + os.environ["ME"])
        if {forgets} and mark.exists():
            toy.SPEC["handlers"][1]["stores"] = False
        mark.touch()
        await toy.main()
"""


@pytest.mark.parametrize("tags", ["@restart", "@chaos-killed"])
def test_a_handler_that_only_a_named_signal_reaches_is_tried_with_it(tmp_path, tags):
    project = Project.toy(tmp_path, {"desk": DESK}, signals=SIGNALS, faults=["killed", "dropped", "malformed"])
    project.write("desk.py", SECOND_HANDLER.format(forgets=False)).generate()
    done = project.behave(f"--tags={tags} or @chaos")
    assert done.code == 0, done.out
    assert 'When desk is killed while handling the signal "fire"' in done.out
    assert 'Recovery after messages from desk are dropped, for the signal "fire"' in done.out
    done = project.write("desk.py", SECOND_HANDLER.format(forgets=True)).behave(f"--tags={tags}")
    (failing,) = done.out.partition("Failing scenarios:\n")[2].partition("\n\n")[0].splitlines()
    assert (done.code, "fire" in failing) == (1, True), done.out
