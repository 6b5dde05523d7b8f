"""Runs that come in parts: by shards, by an interruption, or by the death of a worker."""

import fcntl
import os
import shutil
import signal

import pytest

from simmatrix_bdd.predict.rows import Rows
from simmatrix_bdd.runner.plan import Plan
from simmatrix_bdd.runner.settings import Settings
from tests.fleets.planted import SMALL, results, small, started, until, with_hook
from tests.support.needs import need
from tests.support.projects import Project

FULL = ("run", "--full", "--tags=@matrix")
HOLD = """seen = vars(context.config).setdefault("seen", set()); seen.add(case.id)
        if len(seen) == %d and not os.path.exists("go-on"):
            import fcntl; context.config.lock = open("lock", "w"); fcntl.flock(context.config.lock, fcntl.LOCK_EX)
            pathlib.Path("held").touch(); threading.Event().wait()"""


def every_case(project):
    return sorted(row.case.id for row in Rows(project.contract))


def test_shards_are_disjoint_and_complete_and_merge_into_one(tmp_path):
    project = Project.toy(tmp_path, SMALL | {"mic": SMALL["mic"] | {"x-does": {"queue": True}}}).generate()
    for number in (1, 2):
        project.simmatrix("run", "--full", f"--shard={number}/2", f"--out={number}")
    project.simmatrix("run", "--full", "--out=whole")
    merged = project.simmatrix("merge", "2", "1")

    def ran(out):
        return sorted((r["position"], r["case"], r["outcome"]) for r in results(project, out))

    assert abs(len(ran("1")) - len(ran("2"))) <= 1
    assert ran("simmatrix-results") == ran("whole")
    assert sorted(r["case"] for r in results(project) if r["feature"].startswith("matrix")) == every_case(project)
    assert merged.code == 1
    assert "fails whenever mic has 2 or more instances: 3 of 3 such rows" in merged.out


def test_merge_refuses_what_is_not_one_whole_run(tmp_path):
    project = small(tmp_path)
    assert project.simmatrix(*FULL, "--shard=1/2", "--out=a").code == 0
    assert project.simmatrix(*FULL, "--shard=2/2", "--out=b", "--seed=1").code == 0
    for shards, said in ((["a"], "Missing shards: 2/2"), (["a", "a"], "given twice"), (["a", "b"], "other --seed")):
        done = project.simmatrix("merge", *shards)
        assert done.code == 2
        assert said in done.out


def test_a_shard_of_a_matrix_too_big_to_enumerate_is_planned(tmp_path):
    agents = {f"a{i}": {"consumes": "go", "produces": f"out.{i}"} for i in range(30)}
    project = Project.toy(tmp_path, agents).feature("")
    settings = Settings(str(project.folder / "simmatrix.yaml"), full=True, shard=(7, 1000))
    plan = Plan(project.contract, settings)
    assert plan.size == (Rows(project.contract).total - 7) // 1000 + 1 > 10**21
    assert [plan.place(position)[1] for position in plan.positions[:2]] == [6, 1006]


def test_a_worker_that_dies_costs_one_case(tmp_path):
    project = small(tmp_path)
    victim = Rows(project.contract)[2].case.id
    with_hook(project, f"case.id == '{victim}' and os.kill(os.getpid(), signal.SIGKILL)")
    done = project.simmatrix(*FULL)
    assert done.code == 2
    assert sorted(r["case"] for r in results(project)) == every_case(project)
    (lost,) = [r for r in results(project) if r["outcome"] != "passed"]
    assert (lost["case"], lost["outcome"]) == (victim, "error")
    assert "ended by signal 9" in lost["message"]


def is_free(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_ends_its_workers_keeps_its_results_and_resumes(tmp_path, ending):
    project = with_hook(small(tmp_path), HOLD % 5)
    lines = project.folder / "simmatrix-results/results.jsonl"
    with started(project, *FULL) as run:
        try:
            until(lambda: (project.folder / "held").exists() and lines.read_text().count("\n") == 4)
            assert not is_free(project.folder / "lock")
            assert "another run is writing" in project.simmatrix(*FULL).out
        finally:
            run.send_signal(ending)
        said = run.communicate()[0]
    until(lambda: is_free(project.folder / "lock"))
    if ending == signal.SIGINT:
        assert run.returncode == 2
        assert "--resume" in said
    before = results(project)
    assert [r["outcome"] for r in before] == ["passed"] * 4
    with lines.open("a") as file:
        file.write('{"version":1,"kind":"scen')
    project.write("go-on", "")
    assert "other --seed" in project.simmatrix(*FULL, "--resume", "--seed=1").out
    assert project.simmatrix(*FULL, "--resume").code == 0
    assert results(project)[:4] == before
    assert sorted(r["case"] for r in results(project)) == every_case(project)


def test_sigterm_leaves_nothing_of_real_brokers(tmp_path):
    path = f"{os.environ['PATH']}:/usr/sbin"
    need(shutil.which("nats-server", path=path), "nats-server")
    project, temporary = with_hook(small(tmp_path / "project"), HOLD % 1), tmp_path / "tmp"
    temporary.mkdir()
    env = os.environ | {"TMPDIR": str(temporary), "PATH": path}
    with started(project, "run", "--tags=@n-1", "--backend=process", env=env) as run:
        try:
            until(lambda: (project.folder / "held").exists() or run.poll() is not None)
            groups = [int(file.read_text()) for file in temporary.glob("**/*.group")]
        finally:
            run.terminate()
        run.communicate()
    assert run.returncode == 2
    assert len(groups) >= 2
    assert list(temporary.iterdir()) == []
    for group in groups:
        with pytest.raises(ProcessLookupError):
            os.killpg(group, 0)
