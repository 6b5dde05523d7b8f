"""An agent that comes from a warm interpreter cannot tell, and one that could starts fresh."""

import os
import random
import signal
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.backends.real.warm import starts
from simmatrix_bdd.deployment.backend_pool import close_backends
from tests.fleets.planted import until
from tests.support.needs import need
from tests.support.probes import probe_project
from tests.support.rig import need_backend

pytestmark = pytest.mark.external
BUS = {"quiet": "100ms"}
BIRTH = "import os\nBORN_IN = int(os.readlink('/proc/self'))\n"
"""Tells which process imported a module, in a way that is not noticed."""
PORTRAIT = """
    import __main__, plain
    def under_proc(name):
        return [part for part in open(f"/proc/self/{name}").read().split("\\0") if part]
    await say({
        "same": {
            "argv": sys.argv, "path": sys.path, "folder": os.getcwd(), "flags": list(sys.flags),
            "main": {name: type(value).__name__ for name, value in vars(__main__).items()},
            "file": getattr(__main__, "__file__", None),
            "variables": sorted(os.environ), "me": os.environ["ME"],
            "signals": [str(signal.getsignal(n)).split()[0] for n in (signal.SIGCHLD, signal.SIGTERM, signal.SIGPIPE)],
            "descriptors": len(os.listdir("/proc/self/fd")), "seekable": sys.stdout.seekable(),
            "command": under_proc("cmdline"), "orig_argv": sys.orig_argv,
        },
        "leads_a_group": os.getpgrp() == os.getpid(),
        "shows_its_variables": f"BUS={os.environ['BUS']}" in under_proc("environ"),
        "imported_ahead": [plain.BORN_IN != os.getpid(), BORN_IN != os.getpid()],
    })
"""
AS_A_PROGRAM = "\nif __name__ == '__main__':\n    asyncio.run(main())\n"


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Installs a module where the agents' interpreter has its libraries."""
    need_backend("process")
    need(sys.platform == "linux", "Linux, where interpreters are kept warm")
    folder = tmp_path / "site-packages"
    folder.mkdir()
    folders = [*starts.library_folders(), str(folder)]
    monkeypatch.setattr(starts, "library_folders", lambda: folders)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    (folder / "plain.py").write_text(BIRTH)
    yield lambda name, code: (folder / f"{name}.py").write_text(code)
    close_backends()


def fleet_with(tmp_path, *handle, top="", **keys):
    project = probe_project(tmp_path / "fleet", *handle, top=f"{BIRTH}import plain\n{top}", bus=BUS, **keys)
    return project.write("probe.py", project.read("probe.py") + AS_A_PROGRAM).contract


@contextmanager
def warm(contract):
    """The first case whose instances all come from a warm interpreter."""
    deadline = time.monotonic() + 120
    while True:
        with SimFleet(contract, backend="process") as fleet:
            if len(fleet.deployment.started_warm) == len(fleet.deployment.running):
                yield fleet
                return
        assert time.monotonic() < deadline, "no interpreter got warm"


def said(fleet):
    return [message.json() for message in fleet.run().messages]


@pytest.mark.parametrize(
    "program",
    [{}, {"python": "probe"}, {"command": ["{{ python }}", "-u", "probe.py", "{{ instance }}"]}],
    ids=["function", "module", "script"],
)
def test_it_is_the_same_process_but_for_its_libraries(tmp_path, library, program):
    with SimFleet(fleet_with(tmp_path, PORTRAIT, agent=program | {"warm": False}), backend="process") as fleet:
        (fresh,) = said(fleet)
    contract = fleet_with(tmp_path, PORTRAIT, agent=program)
    with SimFleet(contract, backend="process") as fleet:
        (noted,) = said(fleet)
    with warm(contract) as fleet:
        (forked,) = said(fleet)
    assert forked["same"] == fresh["same"]
    assert noted["same"] | {"command": 0, "orig_argv": 0} == fresh["same"] | {"command": 0, "orig_argv": 0}
    assert (forked["leads_a_group"], forked["shows_its_variables"]) == (True, True)
    assert (fresh["imported_ahead"], forked["imported_ahead"]) == ([False, False], [True, False])


@pytest.mark.parametrize(
    "code",
    [
        "VALUE = os.environ['ME']",
        "VALUE = os.environ.copy()['ME']",
        "VALUE = os.getpid()",
        "import uuid; VALUE = uuid.uuid4().hex",
        "import random; VALUE = random.Random().random()",
        "import time; VALUE = time.time()",
        "import time; VALUE = [BORN_IN, time.strftime('%X')]",
        "import datetime; VALUE = str(datetime.datetime.now())",
        "import uuid; VALUE = uuid.uuid1().hex",
        "import sys; VALUE = [BORN_IN, list(sys.argv)]",
        "import __main__; VALUE = [BORN_IN, getattr(__main__, '__file__', '')]",
        "import mmap; VALUE = BORN_IN; MEMORY = mmap.mmap(-1, 8)",
        "import logging; VALUE = BORN_IN; logging.basicConfig()",
        "VALUE = BORN_IN; FILE = open(os.devnull)",
        "import threading; VALUE = BORN_IN; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "VALUE = BORN_IN; print('a banner')",
        "VALUE = BORN_IN; os.environ['SET_BY_IT'] = 'yes'",
        "from settings import BORN_IN as VALUE",
    ],
)
def test_a_library_that_makes_something_of_its_own_is_left_to_each_instance(tmp_path, library, code):
    library("particular", BIRTH + code)
    handle = "await say([particular.VALUE, particular.BORN_IN == os.getpid(), plain.BORN_IN == os.getpid()])"
    contract = fleet_with(tmp_path, handle, top="import particular", count=2)
    (contract.folder / "settings.py").write_text(BIRTH)
    with warm(contract) as fleet:
        one, other = said(fleet)
    assert one[0] != other[0]
    assert one[1:] == other[1:] == [True, False]


def test_a_librarys_generator_is_seeded_anew_in_each_instance_unless_it_names_a_seed(tmp_path, library):
    library("dice", f"{BIRTH}import random\nDICE = random.Random()")
    library("loaded", "import random\nDICE = random.Random(7)")
    handle = "await say([dice.DICE.random(), loaded.DICE.random(), dice.BORN_IN == os.getpid()])"
    with warm(fleet_with(tmp_path, handle, top="import dice, loaded", count=2)) as fleet:
        one, other = said(fleet)
    assert one[0] != other[0]
    assert one[1:] == other[1:] == [random.Random(7).random(), False]


def test_the_libraries_that_services_commonly_use_are_imported_ahead(tmp_path, library):
    common = ["nats", "aiohttp", "httpx", "sqlalchemy", "fastapi", "uvicorn"]
    top = f"AHEAD = [name for name in {common} if name in sys.modules]\nimport {', '.join(common)}"
    with warm(fleet_with(tmp_path, "await say(AHEAD)", top=top)) as fleet:
        assert said(fleet) == [common]


@pytest.mark.parametrize(
    ("before", "value", "expected"),
    [
        ("os.environ['MODE'] = 'own'", "os.environ.get('MODE')", "own"),
        ("os.chdir('/')", "os.getcwd()", "/"),
        ("time.sleep = len", "time.sleep.__name__", "len"),
        ("plain.BORN_IN = 7", "plain.BORN_IN", 7),
    ],
)
def test_what_an_agent_does_before_an_import_still_comes_before_it(tmp_path, library, before, value, expected):
    library("later", f"import os, time, plain\nVALUE = {value}")
    with warm(fleet_with(tmp_path, "await say(later.VALUE)", top=f"{before}\nimport later")) as fleet:
        assert said(fleet) == [expected]


def test_a_librarys_logger_is_not_switched_off_by_a_configuration_that_came_first(tmp_path, library):
    library("later", "import logging\nLOG = logging.getLogger('later')")
    top = "import logging.config\nlogging.config.dictConfig({'version': 1})\nimport later"
    with warm(fleet_with(tmp_path, "await say(later.LOG.disabled)", top=top)) as fleet:
        assert said(fleet) == [False]


def test_what_it_imports_only_for_a_message_is_not_there_before(tmp_path, library):
    library("later", "")
    contract = fleet_with(tmp_path, "await say('later' in sys.modules)\nimport later")
    with SimFleet(contract, backend="process") as fleet:
        assert said(fleet) == [False]
    with warm(contract) as fleet:
        assert said(fleet) == [False]


def test_instances_draw_and_hash_differently_unless_the_hash_seed_is_fixed(tmp_path, library, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED")
    with warm(fleet_with(tmp_path, "await say([random.random(), hash('a')])", top="import random", count=2)) as fleet:
        fleet.signal()
        fleet.kill("a-1")
        fleet.start("a-1")
        fleet.signal()
        draws, hashes = zip(*(message.json() for message in fleet.snapshot.messages), strict=True)
    assert (len(set(draws)), len(set(hashes))) == (4, 3)


def test_signals_exits_and_output_are_its_own(tmp_path, library):
    top = "atexit.register(print, 'bye', os.environ['ME'])\nsignal.signal(signal.SIGTERM, lambda *_: sys.exit(3))"
    with warm(fleet_with(tmp_path, top=top, count=3)) as fleet:
        fleet.stop("a-1")
        fleet.kill("a-2")
        assert [fleet.world.exit_status(f"a-{n}") for n in (1, 2, 3)] == [3, -signal.SIGKILL, None]
        assert [fleet.output(f"a-{n}") for n in (1, 2, 3)] == ["bye a-1\n", "", ""]


def test_a_file_that_it_leaves_open_is_flushed_at_its_exit(tmp_path, library):
    journal = tmp_path / "journal"
    top = f"JOURNAL = open({str(journal)!r}, 'w')\nsignal.signal(signal.SIGTERM, lambda *_: sys.exit())"
    with warm(fleet_with(tmp_path, "JOURNAL.write('kept')", top=top, agent={"python": "probe"})) as fleet:
        fleet.signal()
        fleet.stop("a")
        assert journal.read_text() == "kept"


def test_an_edit_shows_at_once_and_a_crash_has_the_agents_own_traceback(tmp_path, library):
    contract = fleet_with(tmp_path, agent={"command": ["{{ python }}", "probe.py"]})
    with warm(contract):
        (contract.folder / "probe.py").write_text("raise KeyError('broken')")
    with pytest.raises(FleetFailure, match="exited with status 1") as failure, SimFleet(contract, backend="process"):
        pass
    assert "KeyError: 'broken'" in str(failure.value)
    assert str(failure.value).count('File "') == 1


def test_neither_a_forked_helper_nor_the_interpreter_is_left(tmp_path, library):
    handle = """
        if not (helper := os.fork()):
            os.setsid()
            os.closerange(0, 100)
            signal.pause()
        await say([helper, plain.BORN_IN])
        """
    with warm(fleet_with(tmp_path, handle)) as fleet:
        helper, interpreter = map(psutil.Process, said(fleet)[0])

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: is_gone(helper))
    assert not is_gone(interpreter)
    close_backends()
    until(lambda: is_gone(interpreter))


def test_once_the_interpreter_has_died_agents_start_fresh(tmp_path, library):
    contract = fleet_with(tmp_path, "await say(plain.BORN_IN)")
    with warm(contract) as fleet:
        (interpreter,) = said(fleet)
        os.kill(interpreter, signal.SIGKILL)
        fleet.stop("a")
    with SimFleet(contract, backend="process") as fleet:
        assert said(fleet) != [interpreter]
        assert not fleet.deployment.started_warm


def test_the_switch(tmp_path, library, monkeypatch):
    handle = "await say('-c' in sys.orig_argv)"
    for value, is_ours in (("yes", True), ("no", False)):
        monkeypatch.setenv("SIMMATRIX_WARM", value)
        with SimFleet(fleet_with(tmp_path, handle, agent={"python": "probe"}), backend="process") as fleet:
            assert said(fleet) == [is_ours]
    monkeypatch.setenv("SIMMATRIX_WARM", "off")
    with pytest.raises(CannotTell, match='SIMMATRIX_WARM is "off"; wanted yes or no'):
        SimFleet(fleet_with(tmp_path), backend="process").__enter__()


def test_a_case_waits_for_an_interpreter_that_is_still_importing(tmp_path, library, monkeypatch):
    monkeypatch.setattr(starts, "_PATIENCE", 120)
    library("heavy", "sum(range(20_000_000))")
    contract = fleet_with(tmp_path, top="import heavy")
    with SimFleet(contract, backend="process") as fleet:
        assert not fleet.deployment.started_warm
    with SimFleet(contract, backend="process") as fleet:
        assert fleet.deployment.started_warm == {"a-1"}
