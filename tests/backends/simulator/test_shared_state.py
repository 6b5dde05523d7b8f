"""What a process has once, each instance has once, and a restarted one has afresh."""

import logging
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from tests.support.probes import probe_project, said
from tests.support.runs import BOTH, said_on


def said_across_a_kill(project):
    with SimFleet(project.contract) as fleet:
        fleet.signal()
        fleet.kill("a")
        fleet.start("a")
        fleet.signal()
        return [message.json() for message in fleet.history.published if message.subject == "out"]


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Installs a module outside the project, where instances share it."""

    def install(code):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/shared_library.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "site")

    yield install
    sys.modules.pop("shared_library", None)


@pytest.mark.parametrize("backend", BOTH)
def test_instances_that_seed_random_alike_draw_alike(tmp_path, backend):
    project = probe_project(tmp_path, "await say(random.random())", top="import random\nrandom.seed(7)", count=2)
    first, second = said_on(backend, project)
    assert first == second


def test_a_seed_does_not_reach_other_instances(tmp_path):
    handle = """
        for _ in range(2):
            if os.environ["ME"] == "a-1":
                random.seed(7)
            await asyncio.sleep(0.01)
            if os.environ["ME"] == "a-2":
                await say(random.random())
            await asyncio.sleep(0.01)
    """
    assert len(set(said(probe_project(tmp_path, handle, top="import random", count=2)))) == 2


@pytest.mark.parametrize(
    ("change", "reading", "changed", "usual"),
    [
        ("log.setLevel('DEBUG')", "log.isEnabledFor(logging.DEBUG)", True, False),
        ("log.propagate = False", "log.propagate", False, True),
        ("log.addFilter(lambda record: False)", "len(log.filters)", 1, 0),
        ("logging.disable()", "log.isEnabledFor(logging.ERROR)", False, True),
        ("logging.setLogRecordFactory(print)", "logging.getLogRecordFactory() is print", True, False),
        ("socket.setdefaulttimeout(3)", "socket.getdefaulttimeout()", 3, None),
    ],
)
def test_a_setting_holds_for_the_instance_that_made_it(tmp_path, change, reading, changed, usual):
    top = f"import socket\nlog = logging.getLogger('shop.till')\nif os.environ['ME'] == 'a-1':\n    {change}"
    project = probe_project(tmp_path, f"await say([os.environ['ME'], {reading}])", top=top, count=2)
    assert dict(said(project)) == {"a-1": changed, "a-2": usual}
    assert eval(reading, {"log": logging.getLogger("shop.till"), "logging": logging, "socket": socket}) == usual


def test_anyios_worker_threads_are_each_instances_own(tmp_path):
    handle = "await say([os.environ['ME'], await anyio.to_thread.run_sync(os.getenv, 'ME')])"
    rest = "await anyio.to_thread.run_sync(int)\nawait asyncio.Event().wait()"
    project = probe_project(tmp_path, handle, top="import anyio", rest=rest, count=2)
    assert dict(said(project)) == {"a-1": "a-1", "a-2": "a-2"}


WITH_A_QUEUE = """
import queue, threading
jobs, worker = queue.Queue(), None

def work():
    while True:
        jobs.get().set()

def call():
    global worker
    if worker is None:
        worker = threading.Thread(target=work, daemon=True)
        worker.start()
    jobs.put(done := threading.Event())
    return done.wait(1)
"""
WITH_A_LOOP = """
import asyncio, threading
loop = None

def call():
    global loop
    if loop is None:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, True), loop).result(1)
"""


@pytest.mark.parametrize("code", [WITH_A_QUEUE, WITH_A_LOOP], ids=["queue", "loop"])
def test_a_worker_that_a_library_keeps_for_all_is_refused_until_each_has_a_copy(tmp_path, library, code):
    library(code)
    handle, top = "await say(shared_library.call())", "import shared_library"
    with pytest.raises(CannotTell, match=r"a-1 hands work to a thread that a library keeps.*@process"):
        said_across_a_kill(probe_project(tmp_path / "shared", handle, top=top))
    copied = probe_project(tmp_path / "copied", handle, top=top, pythonpath=[".", str(tmp_path / "site")])
    assert said_across_a_kill(copied) == [True, True]


def test_a_librarys_lock_is_free_once_its_holder_is_killed(tmp_path, library):
    library("import threading\nlock = threading.Lock()")
    project = probe_project(
        tmp_path / "fleet", "await say(shared_library.lock.acquire(timeout=0.1))", top="import shared_library"
    )
    assert said_across_a_kill(project) == [True, True]


def test_the_watchdog_does_not_count_the_time_without_a_core(tmp_path):
    """The agent needs 0.2 s of its 0.5 s, and shares one core with four spinners."""
    handle = "end = time.process_time() + 0.2\nwhile time.process_time() < end: pass\nawait say(1)"
    project = probe_project(tmp_path, handle, bus={"timeout": "500ms", "quiet": "10ms"})
    cores = os.sched_getaffinity(0)
    with SimFleet(project.contract) as fleet, ExitStack() as undo:
        undo.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, {min(cores)})
        for _ in range(4):
            spinner = undo.enter_context(subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]))
            undo.callback(spinner.kill)
        assert [message.json() for message in fleet.run().messages] == [1]


def test_what_a_library_keeps_for_the_main_thread_is_each_starts_own(tmp_path, library):
    library("import threading\nkept = threading.local()\nkept.calls = 0")
    top = "from shared_library import kept\nkept.calls += 1"
    project = probe_project(tmp_path / "fleet", "kept.calls += 1\nawait say(kept.calls)", top=top)
    assert said_across_a_kill(project) == [2, 2]
