"""Unmodified agents in one interpreter: what they may do, and what is refused."""

import gc
import logging
import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, Rows, SimFleet, load_contract
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.support.probes import probe_project
from tests.support.projects import ROOT, Project


def fleet_of(tmp_path, *handle, top="", **keys):
    imports = "import random, threading, uuid\nfrom datetime import datetime\n"
    return SimFleet(probe_project(tmp_path, *handle, top=imports + textwrap.dedent(top), **keys).contract)


def said(fleet):
    with fleet:
        return [message.json() for message in fleet.run().messages]


def test_each_instance_has_its_own_environment_and_modules_even_when_imported_late(tmp_path):
    Project(tmp_path).write("conf/settings.py", "import os\nME = os.environ['ME']\ncalls = []\n")
    handle = "from conf import settings\nsettings.calls.append(1)\nos.environ['SET'] = os.getenv('SET', '') + 'x'\n"
    handle += "await say([settings.ME, len(settings.calls), os.environ['SET']])"
    assert said(fleet_of(tmp_path, handle, count=2)) == [["a-1", 1, "x"], ["a-2", 1, "x"]]


def test_a_finally_that_is_unwound_after_the_case_gets_no_real_event_loop(tmp_path):
    rest = """
        try:
            await asyncio.Event().wait()
        finally:
            open("loop.txt", "w").write(type(asyncio.Future().get_loop()).__name__)
        """
    assert said(fleet_of(tmp_path, rest=rest)) == [1]
    assert (tmp_path / "loop.txt").read_text() == "AgentLoop"


def test_the_interpreter_is_untouched_between_events(tmp_path):
    def state():
        return (
            dict(os.environ),
            Path.cwd(),
            sys.stdout,
            time.sleep,
            logging.root.handlers[:],
            logging.root.level,
            sys.path[:],
        )

    before = state()
    with fleet_of(tmp_path, top="logging.basicConfig(level=logging.DEBUG)") as fleet:
        fleet.run()
        assert state() == before
        assert "probe" not in sys.modules
        assert time.time() != pytest.approx(fleet.world.wall_clock().timestamp(), abs=3600)


def test_each_instance_has_its_own_output_and_logging(tmp_path):
    top = "logging.basicConfig(level='INFO', format=os.environ['ME'] + ' %(message)s')\n"
    top += "logging.getLogger('own').addHandler(logging.StreamHandler())"
    with fleet_of(
        tmp_path, "print('printed')\nlogging.getLogger('own').info('logged')\nawait say(1)", top=top, count=2
    ) as fleet:
        fleet.run()
        assert fleet.output("a-2") == "printed\nlogged\na-2 logged\n"


@pytest.mark.parametrize(
    "wait", ["await asyncio.sleep(20)", "time.sleep(20)", "await asyncio.to_thread(time.sleep, 20)"]
)
def test_every_clock_follows_virtual_time_and_one_agents_sleep_holds_up_no_other(tmp_path, wait):
    handle = f"""
        def clocks():
            return time.time(), time.monotonic(), datetime.now().timestamp(), asyncio.get_running_loop().time()
        before = clocks()
        if os.environ["ME"] == "a-1":
            {wait}
        await say([round(after - earlier) for after, earlier in zip(clocks(), before)])
    """
    with fleet_of(tmp_path, handle, count=2) as fleet:
        found = [(m.instance, round(m.time), m.json()) for m in fleet.run().messages]
    assert found == [("a-2", 0, [0] * 4), ("a-1", 20, [20] * 4)]


def test_time_waits_for_executors_and_aiosqlite(tmp_path):
    handle = """
        async with aiosqlite.connect(os.environ["DB"]) as db:
            me = await asyncio.to_thread(os.getenv, "ME")
            await db.execute("INSERT INTO notes VALUES (?, 'a', NULL, NULL)", [me])
            await db.commit()
        await say(1)
    """
    with fleet_of(tmp_path, handle, top="import aiosqlite", count=3) as fleet:
        snapshot = fleet.run()
    assert [row["id"] for row in snapshot.rows("records")] == ["a-1", "a-2", "a-3"]
    assert max(message.time for message in snapshot.messages) < 0.1


def test_the_same_seed_gives_the_same_bytes():
    contract = load_contract(ROOT / "simmatrix.yaml")

    def run(seed):
        with SimFleet(contract, Rows(contract)[140], seed=seed) as fleet:
            fleet.run()
            return fleet.history.published, fleet.history.delivered, Path(fleet.world.stores.usual.path).read_bytes()

    assert run(1) == run(1) != run(2)


def test_every_source_of_chance_is_seeded_and_instances_differ(tmp_path):
    handle = (
        "await say([random.random(), random.Random().random(), os.urandom(4).hex(), str(uuid.uuid4()), os.getpid()])"
    )
    first, second = said(fleet_of(tmp_path, handle, count=2))
    assert [first, second] == said(fleet_of(tmp_path, handle, count=2))
    assert all(one != other for one, other in zip(first, second, strict=True))


STOPPABLE = """
    done = asyncio.Event()
    {install}
    try:
        await done.wait()
    finally:
        print("cleaned up")
"""


@pytest.mark.parametrize(
    ("install", "end", "output"),
    [
        ("asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, done.set)", "stop", "cleaned up\n"),
        ("signal.signal(signal.SIGTERM, lambda *_: done.set())", "stop", "cleaned up\n"),
        ("asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, done.set)", "kill", ""),
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN)", "stop", ""),
        ("pass", "stop", ""),
    ],
)
def test_only_a_handled_sigterm_runs_finally(tmp_path, capsys, install, end, output):
    with fleet_of(tmp_path, rest=STOPPABLE.format(install=install)) as fleet:
        getattr(fleet, end)("a")
        fleet.signal()
    gc.collect()
    assert (fleet.output("a-1"), fleet.snapshot.messages, capsys.readouterr().out) == (output, (), "")


IN_TRANSACTION = """
    db = sqlite3.connect(os.environ["DB"])
    db.execute("INSERT INTO notes VALUES ('x', 'a', NULL, NULL)")
    await say(1)
    await asyncio.sleep(1000)
"""


def test_a_kill_rolls_back_and_frees_the_database(tmp_path):
    with fleet_of(tmp_path, IN_TRANSACTION) as fleet:
        fleet.signal()
        fleet.kill("a")
        fleet.start("a")
        fleet.signal()
        assert (len(fleet.snapshot.messages), fleet.snapshot.rows("records")) == (2, [])


@pytest.mark.parametrize(
    ("deed", "words"),
    [
        ("await asyncio.open_connection('other.invalid', 6379)", "connects to other.invalid:6379"),
        (
            "import socket\nwith socket.socket(socket.AF_UNIX) as s: s.connect('no-such.sock')",
            "connects to no-such.sock",
        ),
        ("import subprocess; subprocess.run(['true'])", "starts another program"),
        ("while True: pass", r"hangs or spins.*probe\.py:\d+"),
        ("while True: await asyncio.sleep(0)", "hangs or spins"),
        ("await asyncio.to_thread(exec, 'while True: pass')", "hangs or spins"),
        ("while True:\n try:\n  while True: pass\n except BaseException:\n  pass", "hangs or spins"),
    ],
)
def test_what_cannot_run_faithfully_has_no_verdict_even_if_the_agent_swallows_the_error(tmp_path, deed, words):
    handle = f"try:\n{textwrap.indent(textwrap.dedent(deed), '    ')}\nexcept BaseException:\n    pass\nawait say(1)"
    with pytest.raises(CannotTell, match=f"{words}.*@process"):
        said(fleet_of(tmp_path, handle, count=2, bus={"timeout": "2s" if "hangs" in words else "30s"}))
    assert said(fleet_of(tmp_path)) == [1]


def test_a_library_may_copy_the_environment(tmp_path, monkeypatch):
    Project(tmp_path).write("lib/copier.py", "import os\nENVIRONMENT = dict(os.environ)\n")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    (tmp_path / "fleet").mkdir()
    assert said(fleet_of(tmp_path / "fleet", top="import copier")) == [1]


def test_a_shared_library_that_would_give_all_instances_one_identity_is_refused(tmp_path, monkeypatch):
    Project(tmp_path).write("lib/company_conf.py", "import os\nME = os.environ['ME']\n")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    (tmp_path / "fleet").mkdir()
    with pytest.raises(CannotTell, match="company_conf, which reads ME once for all instances"):
        said(fleet_of(tmp_path / "fleet", top="import company_conf"))


@pytest.mark.parametrize(
    ("entry", "words"),
    [("absent:main", 'no module "absent"'), ("toy:absent", "check `python`"), ("toy:listed", "needs arguments")],
)
def test_a_wrong_entry_point_is_no_verdict(tmp_path, entry, words):
    contract = Project.toy(tmp_path, {"a": {"consumes": "go", "produces": "out", "python": entry}}).contract
    with pytest.raises(CannotTell, match=words), SimFleet(contract):
        pass


@pytest.mark.parametrize(
    ("end", "words"), [("return", "status 0"), ("os._exit(7)", "status 7"), ("1 / 0", "ZeroDivisionError")]
)
def test_an_agent_that_ends_by_itself_fails_the_case(tmp_path, end, words):
    with pytest.raises(FleetFailure, match=words):
        said(fleet_of(tmp_path, rest=f"await asyncio.sleep(0.1)\n{end}"))


def test_a_late_duplicate_is_seen_and_endless_output_fails(tmp_path):
    assert said(fleet_of(tmp_path, "await say(1)\nawait asyncio.sleep(0.4)\nawait say(1)")) == [1, 1]
    with pytest.raises(FleetFailure, match=r"did not settle.*Still changing: out"):
        said(fleet_of(tmp_path, "while True:\n    await say(1)\n    await asyncio.sleep(0.1)"))


def test_nothing_of_a_case_outlives_it():
    contract = load_contract(ROOT / "simmatrix.yaml")

    def objects_after(cases):
        for _ in range(cases):
            with SimFleet(contract, CaseBuilder(contract).then(SIGNAL).build()) as fleet:
                fleet.run()
        assert not Path(fleet.world.addresses.case_dir).exists()
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(10)
    assert objects_after(30) - before < 30 * 10
