"""`--jobs auto`, and what a starved machine does to a verdict."""

import json
import os
import platform
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from simmatrix_bdd.runner.workers.admission import Admission, Phase
from simmatrix_bdd.runner.workers.gauge import Gauge, Strain
from tests.fleets.planted import SMALL, results, small, until
from tests.support.needs import need
from tests.support.probes import probe_project
from tests.support.projects import Project
from tests.support.rig import need_backend

ONE_SIGNAL = """
  Scenario: the only one
    When one signal is sent
    Then the published messages are exactly a
"""
PRETENDING = """
import sys
from simmatrix_bdd.cli import main
from simmatrix_bdd.runner.workers import gauge
gauge.Gauge.worst_second = lambda *_: gauge.Strain(crowd=%s)
main()
"""
"""Other tests run beside these, so the real machine cannot be counted on to be calm."""


def unsteady(folder, handle):
    need_backend("process")
    top = f"FIRST = {str(folder / 'first')!r}"
    return probe_project(folder, handle, top=top, backend="process", bus={"timeout": "2s"}).feature(ONE_SIGNAL)


@pytest.mark.external
def test_a_case_that_only_ran_out_of_time_on_a_starved_machine_counts_when_it_has_run_again(tmp_path):
    project = unsteady(tmp_path, "await say(1) if os.path.exists(FIRST) else open(FIRST, 'w').close()")
    done = project.run(sys.executable, "-c", PRETENDING % 9, "run", "--jobs=auto")
    (result,) = results(project)
    assert (done.code, result["outcome"], result["starved"]["time_limit"]) == (0, "passed", True), done.out
    said = "1 scenario ran out of time while the machine was starved, and passed when run again alone:"
    assert said in done.out
    assert said in project.read("simmatrix-results/report.html")


@pytest.mark.external
def test_a_wrong_outcome_on_a_starved_machine_is_not_undone_by_a_second_run(tmp_path):
    handle = "await say(1)\nif not os.path.exists(FIRST): open(FIRST, 'w').close(), await say(2)"
    project = unsteady(tmp_path, handle)
    done = project.run(sys.executable, "-c", PRETENDING % 9, "run", "--jobs=auto")
    (result,) = results(project)
    assert (done.code, result["outcome"], result["starved"]["outcome"]) == (2, "error", "failed"), done.out
    assert "unexpected" in result["message"]
    assert "brought out a race in the fleet, so there is no verdict" in done.out


@pytest.mark.external
def test_a_defect_stays_red_on_a_starved_machine(tmp_path):
    project = unsteady(tmp_path, "pass")
    done = project.run(sys.executable, "-c", PRETENDING % 9, "run", "--jobs=auto")
    (result,) = results(project)
    assert (done.code, result["outcome"], result["starved"]["crowd"]) == (1, "failed", 9), done.out
    assert "twice on a starved machine, the second time alone (9.0 threads wanted each core" in done.out
    assert "passed when run again alone" not in done.out


@pytest.mark.external
@pytest.mark.parametrize(
    ("handle", "outcomes"),
    [("pass", ["failed"]), ("await say(1) if os.path.exists(FIRST) else open(FIRST, 'w').close()", ["passed"] * 2)],
    ids=["a defect", "only starved"],
)
def test_stop_has_a_starved_red_run_again_before_anything_else(tmp_path, handle, outcomes):
    project = unsteady(tmp_path, handle).feature(ONE_SIGNAL * 2)
    done = project.run(sys.executable, "-c", PRETENDING % 9, "run", "--stop")
    assert [(each["position"], each["outcome"]) for each in results(project)] == list(enumerate(outcomes)), done.out
    assert "Running 1 again alone" in done.out


@pytest.mark.external
def test_a_failure_on_a_calm_machine_is_never_retried_away(tmp_path):
    project = unsteady(tmp_path, "await say(1) if os.path.exists(FIRST) else open(FIRST, 'w').close()")
    done = project.run(sys.executable, "-c", PRETENDING % 3.9, "run", "--jobs=auto")
    (result,) = results(project)
    assert (done.code, result["outcome"], "starved" in result) == (1, "failed", False), done.out
    assert "did not repeat" in done.out


@pytest.mark.external
def test_a_run_that_is_interrupted_says_that_a_starved_red_was_waiting(tmp_path):
    project = unsteady(tmp_path, "pass")
    interrupted = "def lately(*_): raise KeyboardInterrupt\ngauge.Gauge.lately = lately\nmain()"
    done = project.run(sys.executable, "-c", (PRETENDING % 9).replace("main()", interrupted), "run", "--jobs=1")
    assert (done.code, "1 went red on a starved machine and had yet to run again" in done.out) == (2, True), done.out


@pytest.mark.external
def test_auto_runs_each_row_once_on_real_brokers_and_records_the_versions(tmp_path):
    need_backend("process")
    project = Project.toy(tmp_path, SMALL, bus={"quiet": "100ms"}).generate()
    (tmp_path / "tmp").mkdir()
    done = project.simmatrix("run", "-jauto", "--tags=@matrix", "--backend=process", env={"TMPDIR": f"{tmp_path}/tmp"})
    assert done.code == 0, done.out
    assert len({result["case"] for result in results(project)}) == len(results(project)) == 6
    assert not any((tmp_path / "tmp").iterdir())
    versions = json.loads(project.read("simmatrix-results/run.json"))["versions"]
    assert versions["Python"] == platform.python_version()
    assert f"nats-server {versions['nats-server (process)']} at" in project.simmatrix("doctor").out
    assert f"nats-server (process) {versions['nats-server (process)']}" in project.read("simmatrix-results/report.html")


@pytest.mark.slow
def test_auto_in_process_and_a_word_that_is_no_number(tmp_path):
    project = small(tmp_path)
    assert project.simmatrix("run", "--jobs=auto", "--tags=@matrix").code == 0
    assert len(results(project)) == 6
    for text in ("0", "many"):
        done = project.simmatrix("run", f"--jobs={text}")
        assert (done.code, f'--jobs is "{text}"; wanted auto, or a whole number' in done.out) == (2, True)
    done = project.simmatrix("run", env={"SIMMATRIX_WARM": "maybe"})
    assert (done.code, done.out.count('SIMMATRIX_WARM is "maybe"')) == (2, 1)


class Reading:
    def __init__(self, crowd):
        self.lately = lambda _: Strain(crowd)


def test_starts_take_turns_and_waits_overlap():
    admits, cores = Admission().admits, len(os.sched_getaffinity(0))
    assert admits([Phase.WAITING] * 20, Reading(1))
    assert not admits([Phase.WAITING], Reading(2))
    assert not admits([Phase.STARTING] * cores, Reading(1))
    assert admits([Phase.STARTING] * cores, Reading(0))
    assert not admits([Phase.COMPUTING] * cores, Reading(0))
    assert admits([Phase.HELD] * 3, Reading(50))


@pytest.mark.slow
def test_the_gauge_sees_busy_loops_and_blames_only_the_time_that_they_ran():
    need(sys.platform == "linux", "Linux, which tells how many threads wait")
    with closing(Gauge()) as gauge, ExitStack() as loops:
        for _ in range(6 * os.cpu_count()):
            loop = loops.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            loops.callback(loop.kill)
        until(lambda: gauge.worst_second([(0, float("inf"))]).crowd >= 5)
        assert not gauge.lately(1).has_room
        assert gauge.worst_second([(0, 1)]) == gauge.worst_second([]) == Strain()
