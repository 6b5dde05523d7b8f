"""Getting inside a case: `breakpoint()`, `--pdb` and coverage.py."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fleets.tills import PLAIN, line_of, tills
from tests.support.rig import need_backend

PROGRAMS = Path(sys.executable).parent
STOPS = f"""
    import time
    before = time.time()
    breakpoint()
    assert time.time() - before < 0.01{PLAIN}"""
OUTLAST_THE_WATCHDOG = "p __import__('select').select([], [], [], 2.5) and sorted(sale)\n"
TEST = """
from simmatrix_bdd import SimFleet

def test_it():
    with SimFleet("simmatrix.yaml") as fleet:
        fleet.run()
        fleet.verify()
"""


def typed(project, keys, program, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONBREAKPOINT"))}
    command = [PROGRAMS / program, *arguments]
    done = subprocess.run(command, cwd=project.folder, env=env, input=keys, capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout + done.stderr


def healthy_case(project):
    project.simmatrix("run", "--tags=@healthy")
    return json.loads(project.read("simmatrix-results/results.jsonl").splitlines()[0])["case"]


@pytest.mark.parametrize("runner", ["behave", "pytest", "simmatrix"])
def test_a_breakpoint_opens_a_prompt_and_holds_the_watchdog_and_the_clock(tmp_path, runner):
    project = tills(tmp_path, "", STOPS, timeout="2s").write("test_it.py", TEST)
    arguments = {"behave": ["--tags=@healthy"], "pytest": ["test_it.py"]}.get(runner)
    arguments = arguments or ["run", "--tags=@healthy", f"--case={healthy_case(project)}"]
    code, out = typed(project, f"{OUTLAST_THE_WATCHDOG}continue\n", runner, *arguments)
    assert code == 0, out
    assert f"shop.py({line_of(project, 'breakpoint()')})till()" in out
    assert "(Pdb) ['id']" in out


def test_the_prompt_steps_over_a_wait_and_into_a_function(tmp_path):
    project = tills(tmp_path, "", f"""\n    breakpoint()\n    await asyncio.sleep(0.1){PLAIN}""")
    code, out = typed(project, "next\nnext\nstep\np table\ncontinue\n", "behave", "--tags=@healthy")
    assert code == 0, out
    assert "(Pdb) 'sales'" in out


def test_a_breakpoint_in_a_thread(tmp_path):
    handler = f"""
    def look(seen):
        breakpoint()
    await asyncio.to_thread(look, 42){PLAIN}"""
    code, out = typed(tills(tmp_path, "", handler), "p seen\ncontinue\n", "behave", "--tags=@healthy")
    assert (code, "(Pdb) 42" in out) == (0, True), out


def test_to_quit_or_to_have_no_prompt_is_no_verdict(tmp_path):
    project = tills(tmp_path, "", STOPS)
    for keys in ("quit\n", ""):
        out = typed(project, keys, "behave", "--tags=@healthy")[1]
        assert "the debugger was left in till-1" in out
        assert "0 failed, 1 error" in out
    for jobs in ("1", "2"):
        done = project.simmatrix("run", "--tags=@healthy", f"--jobs={jobs}")
        assert done.code == 2
        assert re.search(r"till-1 is at a breakpoint, in .*shop.py:\d+, and this run has no prompt", done.out)


@pytest.mark.parametrize(
    ("claim", "reason"), [("crashes", "till-1 was here"), ("duplicates", "lacks, till-1 was here")]
)
def test_pdb_stops_once_at_the_trouble_of_the_case_that_a_failed_claim_names(tmp_path, claim, reason):
    project = tills(tmp_path, f"{claim}, restarts")
    case = re.search(rf"\({claim}, case (\w+)", project.simmatrix("run", "--tags=@survives").out)[1]
    code, out = typed(project, "p table\nup\np sorted(sale)\ncontinue\n", "simmatrix", "run", "--case", case, "--pdb")
    assert code == 1, out
    assert "1 to run" in out
    assert out.count(reason) == 1
    assert f"shop.py({line_of(project, 'INSERT INTO')})save()" in out
    assert "(Pdb) 'sales'" in out
    assert "(Pdb) ['id']" in out


def test_pdb_says_why_it_does_not_stop(tmp_path):
    code, out = typed(tills(tmp_path, "", "pass"), "", "simmatrix", "run", "--tags=@healthy", "--pdb")
    assert code == 1
    assert "Use breakpoint()" in out
    done = tills(tmp_path).simmatrix("run", "--pdb", "--backend=process")
    assert (done.code, done.out.strip()) == (2, "--pdb needs the in-process backend: add --backend in-process")


@pytest.mark.parametrize("backend", ["in-process", "process"])
@pytest.mark.parametrize("command", [["behave", "-Dbackend={}"], ["simmatrix_bdd", "run", "--jobs=2", "--backend={}"]])
def test_coverage_measures_the_agents(tmp_path, backend, command):
    need_backend(backend)
    project = tills(tmp_path, "")
    project.write(".coveragerc", "[run]\npatch = subprocess\nconcurrency = thread,greenlet\ninclude = shop.py\n")
    code, out = typed(
        project, "", "coverage", "run", "-m", *(each.format(backend) for each in command), "--tags=@healthy"
    )
    assert code == 0, out
    typed(project, "", "coverage", "combine")
    typed(project, "", "coverage", "json")
    assert json.loads(project.read("coverage.json"))["files"]["shop.py"]["missing_lines"] == [
        line_of(project, "return 1")
    ]
