"""A run ends by saying what it did not check."""

import json

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.features.gaps import gaps
from simmatrix_bdd.history.output.tracebacks import tracebacks_in
from simmatrix_bdd.report.unchecked import Unchecked
from tests.support.projects import Project

STORING = {"s": {"consumes": "go", "produces": "raw", "stores": True}}
PLAYED = {"stand_in": {"payload": {"id": "{{ input.id }}"}}}
PAIR = {"s": {"consumes": "go", "produces": "raw"}, "c": {"consumes": "raw", "produces": "done", "window": "1s"}}


def test_summary_report_explain_and_plain_behave_name_each_gap_and_show_the_traceback(tmp_path):
    agents = STORING | {"mailer": {"consumes": "raw"}, "ledger": {"consumes": "raw", "stores": True} | PLAYED}
    agents["s"] = agents["s"] | {"can_fail": False}
    pending = {"down": "mailer", "reason": "Undecided.", "then": "the published messages are exactly none"}
    project = Project.toy(tmp_path, agents, faults=["dropped"], pending=pending).generate()
    project.edit(
        "toy.py", "        event = cause |", "        assert AGENT != 'mailer', '<no mail>'\n        event = cause |"
    )
    run, plain = project.simmatrix("run", "--tags=@ci"), project.behave("--tags=@ci")
    assert (run.code, plain.code) == (0, 0)
    page = project.read("simmatrix-results/report.html").replace("&lt;no mail&gt;", "<no mail>")
    for text in (run.out, plain.out, project.simmatrix("explain").out, page):
        said = text.partition("Not checked, or worth knowing")[2]
        assert "mailer has no effect that we can check" in said
        assert "the stored records of ledger went unchecked on in-process" in said
        assert "gave no scenario, since no agent can be struck by them: dropped" in said
        assert "pending in the contract, and so not held against the fleet: mailer down" in said
        assert "mailer logged a traceback, in " in said
        assert "in act" in said
        assert "AssertionError: <no mail>" in said
    assert "<no mail>" not in project.read("simmatrix-results/report.html")


def test_a_run_that_checked_everything_says_nothing_of_the_kind(tmp_path):
    promises = {"always": {"A note has a root": "SELECT * FROM records WHERE root IS NULL"}}
    project = Project.toy(tmp_path, STORING, faults=["dropped"], promises=promises).generate()
    done = project.simmatrix("run", "--tags=not @process")
    assert (done.code, "Not checked" in done.out) == (0, False), done.out


def test_generate_says_that_a_durable_agent_is_spared(tmp_path):
    agents = STORING | {"d": {"consumes": "raw", "stores": True, "durable": True}}
    done = Project.toy(tmp_path, agents, faults=["killed"], bus={"jetstream": True}).simmatrix("generate")
    assert "note: no scenario tries killed on a durable agent: d" in done.out


def test_it_is_a_few_lines_however_much_there_is_to_say(tmp_path):
    unchecked = Unchecked(
        gaps(Project.toy(tmp_path, STORING | {f"k{n}x": {"consumes": "raw"} for n in range(40)}).contract),
        (),
        is_whole=True,
    )
    for n in range(40):
        logged = {"agent": f"k{n}x", "kind": "E", "error": "E", "frames": ["a", "b"], "after_fault": n != 20}
        unchecked.add([f"note {n}"], [logged], None)
    lines = list(unchecked.lines())
    assert (len(lines), max(map(len, lines)) < 140, lines[-1]) == (22, True, "  and 71 more")
    assert next(line for line in lines if "traceback" in line).startswith("  k20x logged a traceback, in 1")


def test_no_step_is_generated_for_records_that_only_stand_ins_would_store(tmp_path):
    alone = Project.toy(tmp_path, {"s": STORING["s"] | PLAYED}).generate().read("features/agent_failure.feature")
    assert ("stored record" in alone, "| stored " in alone) == (False, False)
    project = Project.toy(tmp_path, STORING | {"ledger": {"consumes": "raw", "stores": True} | PLAYED}).generate()
    assert "| stored | s |" in " ".join(project.read("features/topology.feature").split())
    assert "s, ledger" not in project.read("features/matrix/none_down.feature")
    assert project.behave("--tags=@ci").code == 0


PYTHON = """Traceback (most recent call last):
  File "a.py", line 1, in f
    g()
  File "b.py", line 2, in g
    x[1]
    ~^^^
KeyError: 1
"""


@pytest.mark.parametrize(
    ("output", "error", "frame"),
    [
        (f"INFO up\n{PYTHON}INFO on\n", "KeyError: 1", 'File "b.py", line 2, in g'),
        (json.dumps({"log": "x" * 300, "exc": PYTHON}), "KeyError: 1", 'File "b.py", line 2, in g'),
        ("  + Exception Group " + PYTHON.replace("\n", "\n  | "), "KeyError: 1", 'File "b.py", line 2, in g'),
        ("TypeError: x is null\n    at f (a.js:1:2)\n    at g (b.js:3:4)\n", "TypeError: x is null", "at f (a.js:1:2)"),
        ("panic: no mail\n\ngoroutine 7 [running]:\n", "panic: no mail", "goroutine 7 [running]:"),
    ],
)
def test_tracebacks_are_found_as_runtimes_print_them(output, error, frame):
    assert [(found.error, found.frames[0]) for found in tracebacks_in(output)] == [(error, frame)]


def test_a_line_about_an_error_is_no_traceback():
    assert list(tracebacks_in("KeyError: handled\nretrying\n  at noon\n")) == []


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        (
            {"validators": [{"use": "latency", "settings": {"max": "1ms"}}]},
            FleetFailure,
            'the validator "latency .*took 1.000s',
        ),
        ({"validators": ["own:Broken"]}, CannotTell, "ZeroDivisionError"),
        ({"expect": "the entity has 2 pieces of evidence"}, FleetFailure, r"pieces +2 +1"),
    ],
)
def test_verify_holds_all_that_the_features_do(tmp_path, keys, error, words):
    def verify(**keys):
        project = Project.toy(tmp_path, PAIR, **keys).write("own.py", "class Broken:\n  def check(self, view): 1 / 0")
        with SimFleet(project.contract) as fleet:
            fleet.run()
            fleet.verify()

    verify(validators=["latency"], expect=["the entity has 1 piece of evidence", "a step of the project's own"])
    with pytest.raises(error, match=words):
        verify(**keys)


def test_the_fixed_columns_count_in_any_letter_case(tmp_path):
    database = {
        "schema": "toy.sql",
        "queries": {"records": "SELECT uid AS ID, kind AS Type, Root AS ROOT, 'x' AS Parent FROM notes"},
    }
    with SimFleet(Project.toy(tmp_path, STORING, database=database).contract) as fleet:
        fleet.run()
        with pytest.raises(FleetFailure, match="its parent x is neither"):
            fleet.verify()
