"""What `--quick` selects, and a time limit that holds in-process too."""

import os
import signal
import tempfile
import threading
from pathlib import Path
from signal import pthread_kill  # the module's own is replaced while an agent has its turn

import certifi
import pytest
import pytest_timeout

from tests.support.needs import QUICK

pytest_plugins = ["tests.support.fixtures"]

SLOW = Path(__file__).with_name("slow.txt")
LONGEST = {
    "test_bakery",
    "test_troubles",
    "test_late_and_slow",
    "test_correct_fleets",
    "test_broken_twins",
    "test_installed",
}
"""These files go first, so that no worker starts one while the others are about to finish."""
REAL_BACKENDS = ("process", "docker")
EXTERNAL_FIXTURES = {"nats_server", "postgres_url", "from_wheel"}
PROGRAMS = ("nats-server", "docker", "docker-compose", "initdb", "redis-server", "chromium")
STARVED = "the machine was starved"
INTERRUPTIONS, SECONDS_BETWEEN = 6, 5

_stop_timer = pytest.StashKey()
_overdue = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the tests marked external or slow.")
    parser.addoption("--defer-starved", metavar="FILE", help="List there the tests that need a calmer machine.")


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="simmatrix-tests-")
    config.add_cleanup(folder.cleanup)
    _trust_one_certificate(Path(folder.name))
    if config.getoption("quick"):
        _withhold_parts(Path(folder.name))


def _trust_one_certificate(folder):
    """nats-py imports aiohttp, which reads them all. That is a quarter of an agent's start, and no agent uses TLS."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    (folder / "one.pem").write_text(first + end)
    os.environ["SSL_CERT_FILE"] = str(folder / "one.pem")


def _withhold_parts(folder):
    """An unmarked test that asks `need` for a part is skipped. One that just uses it fails, on any machine."""
    for name in PROGRAMS:
        program = folder / name
        program.write_text(
            f"#!/bin/sh\necho '--quick does without {name}: call tests.support.needs.need' >&2\nexit 1\n"
        )
        program.chmod(0o755)
    os.environ["PATH"] = str(folder) + os.pathsep + os.environ["PATH"]
    os.environ["PIP_NO_INDEX"] = os.environ[QUICK] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    slow = set(_entries(SLOW))
    kept, left_out = [], []
    for item in items:
        if _is_external(item):
            item.add_marker("external")
        if slow & {item.nodeid, item.nodeid.partition("[")[0], item.nodeid.partition("::")[0]}:
            item.add_marker("slow")
        is_marked = item.get_closest_marker("external") or item.get_closest_marker("slow")
        (left_out if is_marked and config.getoption("quick") else kept).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = sorted(kept, key=lambda item: item.path.stem not in LONGEST)


def _entries(file):
    return [line for line in file.read_text().splitlines() if line and not line.startswith("#")]


def _is_external(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    on_a_real_backend = any(isinstance(value, str) and value in REAL_BACKENDS for value in parameters)
    return on_a_real_backend or not EXTERNAL_FIXTURES.isdisjoint(item.fixturenames)


def pytest_timeout_set_timer(item, settings):
    """The in-process backend takes over SIGALRM and its timer, so a thread sends another signal.

    Unlike pytest-timeout's own thread, that lets the test clean up. The process ends only if it ignores every signal.
    """
    ended = threading.Event()
    message = f"Timeout: {item.nodeid} took more than {settings.timeout:g}s"

    def interrupt(*_):
        if not ended.is_set():
            item.stash[_overdue] = message
            pytest.fail(message)

    def watch():
        for seconds in (settings.timeout, *[SECONDS_BETWEEN] * INTERRUPTIONS):
            if ended.wait(seconds):
                return
            if pytest_timeout.is_debugging():
                return
            pthread_kill(threading.main_thread().ident, signal.SIGUSR2)
        if not ended.wait(SECONDS_BETWEEN):
            pytest_timeout.timeout_timer(item, settings)

    signal.signal(signal.SIGUSR2, interrupt)
    item.stash[_stop_timer] = lambda: (ended.set(), watcher.join())
    watcher = threading.Thread(target=watch, name="time limit", daemon=True)
    watcher.start()
    return True


def pytest_timeout_cancel_timer(item):
    if _stop_timer in item.stash:
        item.stash[_stop_timer]()
    return True


def _defer(item):
    """Whoever passes --defer-starved runs the tests in that file afterwards, one at a time."""
    with Path(item.config.getoption("defer_starved")).open("a") as deferred:
        print(item.nodeid, file=deferred)


def pytest_runtest_setup(item):
    if item.config.getoption("defer_starved") and item.get_closest_marker("calm"):
        _defer(item)
        pytest.skip("deferred, since it needs a calm machine")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.config.getoption("defer_starved") and report.failed and STARVED in str(report.longrepr):
        _defer(item)
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"deferred, since {STARVED}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """In-process, the interruption can pass for an agent's crash, which the test may even expect."""
    try:
        return (yield)
    finally:
        if _overdue in item.stash:
            pytest.fail(item.stash[_overdue])
