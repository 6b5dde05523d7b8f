"""Agents with threads of their own, in the styles that people write."""

import time

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.scenario.events import SIGNAL, Kill, Stop
from tests.support.probes import indented, probe_project
from tests.support.runs import BOTH, run, said_on

TOP = "import queue, threading, uuid, concurrent.futures as futures, logging.handlers"
HANDLERS = {
    "a queue and a worker": """
        jobs, done = queue.Queue(), queue.SimpleQueue()
        threading.Thread(target=lambda: done.put(jobs.get() + 1), daemon=True).start()
        jobs.put(0)
        await say(await asyncio.to_thread(done.get))
        """,
    "a lock that is kept over a sleep": """
        lock, total = threading.RLock(), [0]
        def add():
            with lock:
                seen = total[0]
                time.sleep(0.01)
                total[0] = seen + 1
                print(threading.current_thread().name, uuid.uuid4(), time.time())
        threads = [threading.Thread(target=add) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        await say(total[0] - 3)
        """,
    "a timer, an event and a timeout": """
        rung = threading.Event()
        threading.Timer(0.3, rung.set).start()
        await say(int(not rung.wait(0.01) and rung.wait(20)))
        """,
    "a pool of futures": """
        with futures.ThreadPoolExecutor(3) as pool:
            late, early = pool.submit(time.sleep, 0.3), pool.submit(time.sleep, 0.01)
            await say(int(next(futures.as_completed([late, early])) is early))
        """,
    "thread-local data and a barrier": """
        own, barrier, seen = threading.local(), threading.Barrier(2), []
        def keep(number):
            own.number = number
            barrier.wait()
            seen.append(own.number)
        await asyncio.gather(asyncio.to_thread(keep, 0), asyncio.to_thread(keep, 1))
        await say(sum(seen))
        """,
    "a loop in a second thread": """
        other = asyncio.new_event_loop()
        threading.Thread(target=other.run_forever, daemon=True).start()
        await say(asyncio.run_coroutine_threadsafe(asyncio.sleep(0.01, 1), other).result())
        """,
    "anyio, there and back": """
        import anyio.from_thread, anyio.to_thread
        await anyio.to_thread.run_sync(lambda: anyio.from_thread.run(say, 1))
        """,
    "a QueueListener": """
        records, heard = queue.Queue(), []
        listener = logging.handlers.QueueListener(records, type("H", (logging.Handler,), {"emit": heard.append})())
        listener.start()
        logging.root.addHandler(logging.handlers.QueueHandler(records))
        logging.error("one")
        listener.stop()
        await say(len(heard))
        """,
    "aiosqlite": """
        import aiosqlite
        async with aiosqlite.connect(os.environ["DB"]) as db:
            await say((await db.execute_fetchall("SELECT 1"))[0][0])
        """,
    "SQLAlchemy's greenlets": """
        from sqlalchemy import text
        from sqlalchemy.ext.asyncio import create_async_engine
        async with create_async_engine("sqlite+aiosqlite:///" + os.environ["DB"]).begin() as db:
            await db.run_sync(lambda _: time.sleep(0.01))
            await say(await db.scalar(text("SELECT 1")))
        """,
    "a loop that polls for a thread": """
        thread = threading.Thread(target=time.sleep, args=[0.003])
        thread.start()
        while thread.is_alive():
            await asyncio.sleep(0)
        await say(1)
        """,
}
SERVE = """
import asyncio, os, signal, threading, time, nats

async def serve():
    bus = await nats.connect(os.environ["BUS"])
    async for _ in (await bus.subscribe("go")).messages:
        await bus.publish("out", b"1")

def beside(**options):
    threading.Thread(target=asyncio.run, args=[serve()], **options).start()
"""
PYTHON = "{{ python }}"
ENTRIES = {
    "a plain function": ({"python": "probe:main"}, "def main(): asyncio.run(serve())"),
    "a function that returns a coroutine": ({"python": "probe:main"}, "def main(): return serve()"),
    "a module": ({"python": "probe"}, "if __name__ == '__main__': asyncio.run(serve())"),
    "uvloop.run": ({"python": "probe"}, "import uvloop; uvloop.run(serve())"),
    "uvloop's policy": (
        {"python": "probe"},
        "import uvloop; asyncio.set_event_loop_policy(uvloop.EventLoopPolicy()); asyncio.run(serve())",
    ),
    "run_forever": (
        {"python": "probe"},
        "loop = asyncio.new_event_loop(); asyncio.set_event_loop(loop); kept = loop.create_task(serve()); "
        "asyncio.get_event_loop().run_forever()",
    ),
    "a thread that outlives main": ({"python": "probe"}, "beside()"),
    "signal.pause": ({"python": "probe"}, "beside(daemon=True); signal.pause()"),
    "a script with arguments": (
        {"python": None, "command": [PYTHON, "-u", "probe.py", "{{ agent }}"]},
        "import sys; assert sys.argv == ['probe.py', 'a']; asyncio.run(serve())",
    ),
    "-m": ({"python": None, "command": [PYTHON, "-m", "probe"]}, "asyncio.run(serve())"),
}


def program(folder, code, agent=None, **keys):
    return probe_project(folder, agent=agent or {"python": "probe"}, **keys).write(
        "probe.py", f"{SERVE}\n{indented(code, 0)}"
    )


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("style", HANDLERS)
def test_a_handler_may_use(tmp_path, style, backend):
    assert said_on(backend, probe_project(tmp_path, HANDLERS[style], top=TOP, count=2)) == [1, 1]


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.filterwarnings("ignore:.*(policy|Policy|install).* is deprecated:DeprecationWarning")
def test_an_agent_may_start_as(tmp_path, entry, backend):
    agent, code = ENTRIES[entry]
    assert said_on(backend, program(tmp_path, code, agent, count=2)) == [1, 1]


@pytest.mark.parametrize("backend", BOTH)
def test_services_keep_their_own_modules_of_one_name_and_their_folders(tmp_path, backend):
    service = f"import config\n{SERVE}\n".replace('b"1"', "config.WORD + open('word').read().encode()")
    agent = {"python": None, "command": [PYTHON, "main.py"], "workdir": "{{ instance }}"}
    project = probe_project(tmp_path, agent=agent, count=2)
    for number in (1, 2):
        project.write(f"a-{number}/main.py", f"{service}asyncio.run(serve())")
        project.write(f"a-{number}/config.py", f"WORD = b'{number}'").write(f"a-{number}/word", f"{number}")
    assert sorted(said_on(backend, project)) == [11, 22]


def test_hours_of_waiting_in_a_thread_pass_at_once(tmp_path):
    handle = (
        "began = time.time()\nawait asyncio.to_thread(threading.Event().wait, 7200)\nawait say(time.time() - began)"
    )
    began = time.monotonic()
    (waited,), _ = run(probe_project(tmp_path, handle, top=TOP, bus={"timeout": "3h"}))
    assert waited == pytest.approx(7200)
    assert time.monotonic() - began < 3600


@pytest.mark.parametrize("backend", BOTH)
def test_daemons_end_with_main_and_a_pool_finishes_its_jobs(tmp_path, backend):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        threading.Thread(target=time.sleep, args=[999], daemon=True).start()
        pool = ThreadPoolExecutor()
        pool.submit(lambda: (time.sleep(0.1), print("the job is done")))
        """
    with pytest.raises(FleetFailure, match=r"(?s)exited with status 0.*the job is done"):
        run(program(tmp_path, code), backend)


def test_sigterm_interrupts_a_sleep(tmp_path):
    code = """
        import sys
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        beside(daemon=True)
        try: time.sleep(999)
        finally: print("tidied up")
        """
    with SimFleet(program(tmp_path, code).contract) as fleet:
        fleet.apply(Stop("a"))
        assert (fleet.deployment.world.exit_status("a-1"), fleet.output("a-1")) == (0, "tidied up\n")


def test_nothing_follows_a_sleep_in_which_the_agent_is_killed(tmp_path):
    handle = "await say(1)\nawait bus.flush()\ntime.sleep(5)\nprint('after')"
    with SimFleet(probe_project(tmp_path, handle, bus={"watch": "0s"}).contract) as fleet:
        fleet.apply(SIGNAL)
        fleet.apply(Kill("a"))
        fleet.deployment.wait(lambda: False, 10)
    assert fleet.output("a-1") == ""


def test_what_a_thread_raises_is_printed_and_ends_only_that_thread(tmp_path):
    project = probe_project(tmp_path, "threading.Thread(target=lambda: 1 / 0).start()\nawait say(1)", top=TOP)
    said, seen = run(project)
    assert said == [1]
    assert "ZeroDivisionError" in seen[-1]["a-1"]


@pytest.mark.parametrize(
    ("library", "words"),
    [
        ("threading.Thread(target=print).start()\ndef work(): pass", "starts one thread for all instances"),
        ("pool = futures.ThreadPoolExecutor()\ndef work(): pool.submit(print)", "a thread pool that a library keeps"),
    ],
)
def test_a_thread_that_a_library_would_share_is_refused(tmp_path, monkeypatch, library, words):
    name = f"library_{len(library)}"
    project = probe_project(tmp_path, f"import {name}\n{name}.work()\nawait say(1)", count=2)
    monkeypatch.syspath_prepend(project.write(f"elsewhere/{name}.py", f"{TOP}\n{library}").folder / "elsewhere")
    with pytest.raises(CannotTell, match=words):
        run(project)
