"""Whatever an agent in this process raises or swallows costs at most its own case."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.backends.cleanup import interrupt_on_termination
from tests.support.probes import FOR_EVER, indented, probe_project, said

QUICK = {"timeout": "1s"}
STUBBORN = "while True:\n try:\n{}\n except BaseException:\n  pass"


def stubbornly(code, depth=1):
    for _ in range(depth):
        code = STUBBORN.format(indented(code, 2))
    return code


SPIN = stubbornly("while True: pass", 3)
ERRORS = [
    "BaseException()",
    "KeyboardInterrupt()",
    "SystemExit('why')",
    "GeneratorExit()",
    "BaseExceptionGroup('all', [KeyboardInterrupt(), SystemExit(3)])",
    "RecursionError()",
    "type('Mute', (BaseException,), {'__str__': lambda _: sys.exit(), '__repr__': lambda _: 1 / 0})()",
]
PLACES = {
    "main": "deed()",
    "a callback": "loop.call_soon(deed)",
    "a task": "async def task(): deed()\nkept = asyncio.create_task(task())",
    "a subscription": "async def cb(_): deed()\nawait bus.subscribe('_INBOX.a', cb=cb)\nawait bus.publish('_INBOX.a')",
    "a signal handler": "signal.signal(signal.SIGUSR1, deed)\nos.kill(os.getpid(), signal.SIGUSR1)",
    "an executor job": "await asyncio.to_thread(deed)",
    "an async generator": "async def items():\n try: yield\n finally: deed()\nawait anext(items())",
    "__del__": "type('Doomed', (), {'__del__': deed})()",
    "a log handler": "logging.root.addHandler(type('H', (logging.Handler,), {'emit': deed})())\nlogging.error('')",
    "the exception handler": "loop.set_exception_handler(deed)\nloop.call_soon(lambda: 1 / 0)",
    "atexit": "atexit.register(deed)\nreturn",
}
AT_TEARDOWN = {
    "finally": f"try: {FOR_EVER}\nfinally: deed()",
    "a task group": (
        f"async def task():\n try: {FOR_EVER}\n finally: deed()\n"
        "async with asyncio.TaskGroup() as group:\n group.create_task(task())"
    ),
    "an async generator": (
        f"async def items():\n try: yield {FOR_EVER}\n finally: deed()\nasync for _ in items(): pass"
    ),
    "__del__": "global kept\nkept = type('Doomed', (), {'__del__': deed})()",
    "__del__ of an old object": "global kept\nkept = type('Doomed', (), {'__del__': deed})()\nimport gc; gc.collect(0)",
    "a log handler": "logging.root.addHandler(type('H', (logging.Handler,), {'close': deed})())",
    "a connection": "sqlite3.connect(':memory:', factory=type('C', (sqlite3.Connection,), {'close': deed}))",
    "atexit": "atexit.register(deed)",
}


def doing(folder, deed, place, **keys):
    top = f"def deed(*_):\n{indented(deed)}"
    return probe_project(folder, top=top, rest=f"loop = asyncio.get_running_loop()\n{place}\n{FOR_EVER}", **keys)


def interpreter():
    threads = set(threading.enumerate())
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)]
    return sys.gettrace(), sys.getrecursionlimit(), gc.isenabled(), sys.stdout, sys.excepthook, handlers, threads


@pytest.fixture(autouse=True)
def the_next_case_is_unharmed(tmp_path_factory):
    interrupt_on_termination()  # as the first backend of a process does, for good
    before = interpreter()
    yield
    assert interpreter() == before
    assert said(probe_project(tmp_path_factory.mktemp("next"))) == [1]


def verdict(project):
    try:
        return said(project)
    except FleetFailure as failure:
        return str(failure)


@pytest.mark.parametrize("place", PLACES)
def test_an_exception_ends_the_agent_or_is_logged(tmp_path, place):
    for number, error in enumerate(ERRORS):
        found = verdict(doing(tmp_path / str(number), f"raise {error}", PLACES[place]))
        assert found == [1] or found.startswith(("a-1 exited with status", "a-1 was ended by signal 2")), error


@pytest.mark.parametrize(
    ("deed", "words"),
    [
        ("raise KeyboardInterrupt", "(?s)ended by signal 2.*KeyboardInterrupt"),
        ("raise GeneratorExit", "(?s)status 1.*GeneratorExit"),
        ("raise BaseExceptionGroup('all', [BaseException('inner')])", "(?s)status 1.*inner"),
        ("os.abort()", "ended by signal 6"),
        ("sys.setrecursionlimit(2000); deed()", "(?s)status 1.*RecursionError"),
        ("atexit.register(print, 'last words'); sys.exit(4)", "(?s)status 4.*last words"),
    ],
)
def test_the_failure_says_how_the_agent_ended(tmp_path, deed, words):
    with pytest.raises(FleetFailure, match=words):
        said(doing(tmp_path, deed, "deed()"))


@pytest.mark.parametrize("place", ["main", "an executor job", "__del__", "atexit"])
def test_an_agent_that_swallows_every_interruption_is_still_stopped(tmp_path, place):
    with pytest.raises(CannotTell, match="hangs or spins"):
        said(doing(tmp_path, SPIN, PLACES[place], bus=QUICK))
    for thread in threading.enumerate():
        if thread.name.startswith("asyncio_"):
            thread.join(30)
            assert not thread.is_alive()


def test_endless_recursion_that_swallows_its_errors_is_stopped(tmp_path):
    # With `*args`, CPython 3.13.0 itself would loop here, deaf to signals, until memory ran out.
    deed = "def dig():\n try: dig()\n except BaseException: dig()\ndig()"
    with pytest.raises(CannotTell, match="hangs or spins"):
        said(doing(tmp_path, deed, "deed()", bus=QUICK))


@pytest.mark.parametrize("place", AT_TEARDOWN)
def test_a_correct_agent_stays_green_whatever_it_does_at_teardown(tmp_path, place):
    for number, deed in enumerate([*(f"raise {error}" for error in ERRORS), "os._exit(3)", SPIN]):
        assert said(doing(tmp_path / str(number), deed, AT_TEARDOWN[place])) == [1], deed
    gc.collect()


@pytest.mark.parametrize("depth", [1, 3])
def test_a_task_that_swallows_its_own_closing(tmp_path, depth):
    top = f"async def heartbeat():\n{indented(stubbornly('await asyncio.sleep(1)', depth))}"
    assert said(probe_project(tmp_path, top=top, rest=f"kept = asyncio.create_task(heartbeat())\n{FOR_EVER}")) == [1]


COMMANDS = {
    "behave": ["behave", "-f", "plain"],
    "run": ["simmatrix_bdd", "run", "--jobs", "1"],
}


def once(folder, deed, **keys):
    """The first scenario's agent does it, once it has written the id of its real process to the file `done`."""
    top = f"import posix\ndef deed():\n{indented(deed)}"
    handle = """
        if not os.path.exists("done"):
            with open("pid", "w") as file:
                file.write(str(posix.getpid()))
            os.rename("pid", "done")
            deed()
        await say(1)
        """
    return probe_project(folder, textwrap.dedent(handle), top=top, **keys).generate()


@contextmanager
def running(project, command):
    with subprocess.Popen(
        [sys.executable, "-m", *COMMANDS[command]],
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as process:
        try:
            until(lambda: (project.folder / "done").exists() or process.poll() is not None)
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_agents_keyboard_interrupt_costs_one_scenario(tmp_path, command):
    with running(once(tmp_path, "raise KeyboardInterrupt"), command) as process:
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert "1 failed" in output and "passed" in output and "untested" not in output, output


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_ends_the_run_though_the_agent_swallows_everything(tmp_path, command):
    with running(once(tmp_path, SPIN, bus={"timeout": "600s"}), command) as process:
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=40)[0]
    assert process.returncode != 0
    assert "aborted" in output.lower() or "did not finish" in output, output


def test_ctrl_c_reaches_the_caller_of_simfleet(tmp_path):
    deed = f"import posix\nposix.kill(posix.getpid(), signal.SIGINT)\n{SPIN}"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), SimFleet(doing(tmp_path, deed, "deed()").contract):
            pass
    finally:
        signal.signal(signal.SIGINT, before)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_a_worker_ends_with_its_parent_while_an_agent_spins(tmp_path):
    project = once(tmp_path, SPIN, bus={"timeout": "600s"})
    with running(project, "run") as process:
        worker = int(project.read("done"))
        process.kill()
    try:
        until(lambda: not is_running(worker))
    except AssertionError:
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
        raise


def test_a_worker_that_is_stuck_in_c_code_is_killed():
    code = """
        import itertools, signal, sys
        from simmatrix_bdd.runner.workers.lifeline import tie_to
        signal.signal(signal.SIGTERM, print)
        tie_to(int(sys.argv[1]), 0.2)
        sum(itertools.repeat(0))
        """
    lifeline, parent = os.pipe()
    os.close(parent)
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code), str(lifeline)], pass_fds=[lifeline], timeout=60)
    os.close(lifeline)
    assert done.returncode == -signal.SIGKILL
