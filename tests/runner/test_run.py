import os
import pty
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from simmatrix_bdd.predict.rows import Rows
from tests.fleets.planted import SMALL, as_typed, results, small, started
from tests.support.projects import Project

FULL = ("run", "--full", "--tags=@matrix")


def junit(project):
    root = ElementTree.parse(project.folder / "simmatrix-results/junit.xml").getroot()
    cases = root.findall("testsuite/testcase")
    assert int(root.get("tests")) == len(cases) == len({(c.get("classname"), c.get("name")) for c in cases})
    for attribute, element in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        assert int(root.get(attribute)) == len(root.findall(f"testsuite/testcase/{element}"))
    return root


def test_full_streams_every_row_past_max_rows_with_the_projects_own_steps(tmp_path):
    agents = SMALL | {"judge": {"consumes": "found.*", "window": "1s"}}
    project = Project.toy(tmp_path, agents, matrix={"max_rows": 8}, expect="the project approves").generate()
    project.write(
        "features/steps/own.py",
        """
        import os
        from behave import then

        @then("the project approves")
        def approve(context):
            with open("approved", "a") as file:
                print(os.getpid(), os.environ["PYTHONHASHSEED"], context.config.userdata["who"], file=file)
        """,
    )
    done = project.simmatrix(*FULL, "--jobs=2", "--seed=7", "-Dwho=me")
    rows = Rows(project.contract)
    assert done.code == 0, done.out
    assert sorted(r["case"] for r in results(project)) == sorted(row.case.id for row in rows)
    assert {(r["version"], r["outcome"]) for r in results(project)} == {(1, "passed")}
    approved = [line.split() for line in project.read("approved").splitlines()]
    assert len(approved) == rows.by_down[0]
    assert {(seed, who) for _, seed, who in approved} == {("7", "me")}
    assert junit(project).get("tests") == str(rows.total)
    assert "\x1b" not in done.out


def test_own_scenarios_get_lines_and_their_text_survives_in_junit(tmp_path):
    project = small(tmp_path).feature(
        """
        @own
        Scenario Outline: <how> & "so" on
          Then it <how>
          Examples:
            | how    |
            | holds  |
            | fails  |
            | breaks |
            | is odd |
        """
    )
    project.write(
        "features/steps/own.py",
        r"""
        from behave import then
        then("it holds")(lambda context: None)
        then("it breaks")(lambda context: 1 / 0)

        @then("it fails")
        def fail(context):
            assert False, "\x00\x1b[31m</failure> ]]> é"
        """,
    )
    assert project.simmatrix("run", "--tags=@own").code == 1
    lines = results(project)
    assert [(r["outcome"], r["case"]) for r in lines] == [(o, None) for o in ("passed", "failed", "error", "error")]
    assert "ZeroDivisionError" in lines[2]["message"]
    assert "No step definition" in lines[3]["message"]
    assert "</failure> ]]> é" in junit(project).find("testsuite/testcase/failure").text
    again = as_typed(project, lines[1]["rerun"])
    assert again.code == 1
    assert "0 scenarios passed, 1 failed" in again.out


def test_a_failed_row_is_rerun_by_its_line_by_its_id_and_with_the_other_failures(tmp_path):
    agents = SMALL | {"mic": SMALL["mic"] | {"x-does": {"queue": True}}}
    project = Project.toy(tmp_path / "a b", agents).generate()
    outside, options = Project(tmp_path), ("--contract=a b/simmatrix.yaml", "--seed=3")
    assert outside.simmatrix(*FULL, *options).code == 1
    before = results(outside)
    failed = [r for r in before if r["outcome"] == "failed"]
    assert len(failed) == 3
    assert failed[1]["message"].count("rerun:") == 1
    assert as_typed(outside, failed[1]["message"].rpartition("\nrerun: ")[2]).code == 1
    (again,) = results(outside, "simmatrix-results/rerun")
    assert again["message"] == failed[1]["message"]
    assert outside.simmatrix(*FULL, *options, "--failed").code == 1
    assert {r["case"] for r in results(outside, "simmatrix-results/rerun")} == {r["case"] for r in failed}
    assert results(outside) == before
    assert project.simmatrix("run", "--case", failed[1]["case"][:6], "--out=one").code == 1
    assert {r["case"] for r in results(project, "one")} == {failed[1]["case"]}


def test_a_row_that_no_file_holds_is_found_by_its_id(tmp_path):
    project = small(tmp_path)
    for file in project.folder.glob("features/matrix/*"):
        file.unlink()
    row = next(row for row in Rows(project.contract) if row.down and row.instances == (("mic", 2),))
    assert project.simmatrix("run", "--case", row.case.id, "--out=one").code == 0
    assert [r["case"] for r in results(project, "one")] == [row.case.id]


def test_tags_choose_among_streamed_rows(tmp_path):
    project = small(tmp_path)
    assert project.simmatrix("run", "--full", "--tags=@matrix-derived").code == 0
    derived = "".join(file.read_text() for file in project.folder.glob("features/matrix/*"))
    assert "@matrix-derived" in derived
    assert sorted((len(r["down"]), r["placement"]["mic"]) for r in results(project)) == [(0, [1, 1]), (1, [1, 1])]


@pytest.mark.parametrize(("raised", "outcome", "code"), [("AssertionError", "failed", 1), ("KeyError", "error", 2)])
def test_a_validator_has_its_own_line_and_decides_the_exit_code(tmp_path, raised, outcome, code):
    project = Project.toy(tmp_path, SMALL, validators=[{"use": "picky:Picky", "name": "picky"}])
    project.write("picky.py", f"class Picky:\n    def check(self, view):\n        raise {raised}('not like this')\n")
    done = project.generate().simmatrix(*FULL)
    assert done.code == code, done.out
    assert [r["outcome"] for r in results(project)] == ["passed"] * 6
    lines = results(project, kind="validator")
    assert [(r["name"], r["outcome"]) for r in lines] == [("picky", outcome)] * 6
    assert "not like this" in lines[0]["message"]
    assert junit(project).get("tests") == "12"
    assert "the validator picky" in done.out
    assert "validator picky" in project.read("simmatrix-results/report.html")


def test_an_entry_that_is_no_longer_pending_fails_the_run(tmp_path):
    project = small(tmp_path, pending=[{"down": "owl", "reason": "Undecided."}])
    done = project.simmatrix("run", "--jobs=2")
    assert (done.code, done.out.count("no longer pending: Undecided.")) == (1, 1), done.out
    assert junit(project).get("failures") == "1"


@pytest.mark.parametrize("hook", ["before_all", "before_feature", "after_scenario", "after_feature", "after_all"])
def test_a_broken_hook_is_never_green(tmp_path, hook):
    hooks = f"from simmatrix_bdd.environment import *\ndef {hook}(*_):\n    raise OSError('no luck')\n"
    project = small(tmp_path).write("features/environment.py", hooks)
    done = project.simmatrix("run", "--tags=@healthy")
    assert done.code == 2
    assert "no luck" in done.out
    assert junit(project).get("errors") != "0"


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--tags=@typo", "No scenario ran"),
        ("--tags=(@a and", "--tags (@a and"),
        ("--shard=0/2", "I from 1 to N"),
        ("--backend=dokker", "docker"),
        ("--case=abcdef", "is the case abcdef"),
        ("--failed", "holds no run"),
    ],
)
def test_a_run_that_checks_nothing_exits_2(tmp_path, option, said):
    done = small(tmp_path).simmatrix("run", option)
    assert done.code == 2
    assert said in done.out
    assert "Traceback" not in done.out


def test_files_of_the_user_in_the_folder_are_left_alone(tmp_path):
    project = small(tmp_path).write("out/notes.txt", "mine").write("out/junit.xml", "<mine/>")
    done = project.simmatrix("run", "--tags=@healthy", "--out=out")
    assert (done.code, project.read("out/junit.xml")) == (2, "<mine/>")
    assert "junit.xml was not written by simmatrix" in done.out
    (project.folder / "out/junit.xml").unlink()
    assert project.simmatrix("run", "--tags=@healthy", "--out=out").code == 0
    assert project.read("out/notes.txt") == "mine"


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    project, seen = small(tmp_path), b""
    env = os.environ | {"TERM": "xterm"}
    with started(project, *FULL, stdout=theirs, stderr=subprocess.STDOUT, env=env) as run:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while data := terminal.read(4096):
                seen += data
    assert run.returncode == 0
    assert "━" in seen.decode()
    assert b"6 of 6, 0:00:00 left" in seen


def test_a_file_that_the_projects_hooks_leave_open_is_flushed(tmp_path):
    hooks = "from simmatrix_bdd.environment import *\nLOG = open('log', 'a')\nLOG.write('kept')\n"
    project = small(tmp_path).write("features/environment.py", hooks)
    assert project.simmatrix("run", "--tags=@healthy").code == 0
    assert project.read("log") == "kept"
