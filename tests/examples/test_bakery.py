"""A fleet with every trait of a deployed one, as processes and as containers."""

import re
import shutil

import pytest

from tests.fleets.kiosks import assert_all_hold, need_namespaces
from tests.support.needs import need_redis
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, REAL, need_backend

HEALTHY = "With none down, the fleet does what it still can"
NOTE = "After the signal note, the fleet ends as listed"
RESTART = "With till stopped for a while, the fleet keeps order; it delays charge and tray"
CORRUPTED = "Recovery after messages from till are corrupted"
FORGETS = "queue=uuid.uuid4().hex, deliver_policy=nats.js.api.DeliverPolicy.NEW"
DEFECTS = {
    "signal": ('return 201, {"order"', 'return 200, {"order"', HEALTHY, "status 200"),
    "bucket": ("await trays.put(", "print(", HEALTHY, r"tray\s+1\s+0"),
    "redis": ('f"SET {', 'f"GET {', NOTE, r"pin\s+1\s+0"),
    "postgres": ('order["price"]))', 'order["price"]))\n            ledger.rollback()', HEALTHY, r"charge\s+1\s+0"),
    "stub": ("    call(f", '    call(os.environ["BANK"] + "/charges", 1)\n        call(f', HEALTHY, "2 times"),
    "stream": ('queue="tills"', FORGETS, RESTART, r"charge\s+2\s+1"),
    "address": ('localhost:4222"', 'localhost:4223", max_reconnect_attempts=1', HEALTHY, "4223"),
    "message": ("        return None", "        os._exit(3)", CORRUPTED, "status 3"),
}


@pytest.fixture
def bakery(tmp_path, backend, postgres_url, monkeypatch):  # noqa: F811
    need_backend(backend)
    need_redis()
    if backend == "process":
        need_namespaces()
    monkeypatch.setenv("TEST_POSTGRES", postgres_url)
    folder = shutil.copytree(TOY / "bakery", tmp_path / "bakery")
    shutil.copy(FLEET / "Dockerfile", folder)
    return Project(folder).edit("simmatrix.yaml", "backend: process", f"backend: {backend}")


@pytest.mark.parametrize("backend", REAL)
def test_the_frontier_holds_and_it_recovers_from_corrupted_messages(bakery, backend):
    """Containers repeat only the scenarios in which the defects below show."""
    sample = HEALTHY, NOTE, RESTART, CORRUPTED
    if backend == "docker":
        done = bakery.generate().behave("--tags", "@ci or @chaos", *(f"--name={name}" for name in sample))
        assert done.code == 0, done.out
        assert all(name in done.out for name in sample)
    else:
        assert set(sample) <= assert_all_hold(bakery.generate(), "--tags", "@ci or @chaos")


def defect_on(part, backend):
    """A row that is missing is awaited for a minute, and one starved second in it would leave no verdict."""
    waits_long = backend == "docker" and part in ("bucket", "redis", "postgres", "stream")
    return pytest.param(part, backend, marks=[pytest.mark.calm] if waits_long else [])


@pytest.mark.parametrize(("part", "backend"), [defect_on(part, backend) for part in DEFECTS for backend in REAL])
def test_a_defect_of_each_part_is_caught(bakery, part):
    old, new, scenario, words = DEFECTS[part]
    bakery.edit("bakery.py", old, new).edit("simmatrix.yaml", "bus:\n", "bus:\n  timeout: 25s\n")
    done = bakery.generate().behave("--tags", "@ci or @chaos", "--name", scenario)
    assert re.search(rf"(?s){words}.*0 scenarios passed, 1 failed", done.out), done.out
