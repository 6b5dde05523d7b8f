"""Ordinary code that is correct as a process has to be correct in-process too."""

import os
import sys
from importlib.util import find_spec

import pytest

from simmatrix_bdd import SimFleet
from tests.support.probes import FOR_EVER, probe_project, said
from tests.support.rig import need_backend

NOTE = "db.execute('INSERT INTO notes (uid, kind) VALUES (?, ?)', [os.environ['ME'], 'a'])"


def notes(project):
    with SimFleet(project.contract) as fleet:
        return sorted(row["id"] for row in fleet.run().rows("records"))


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_a_reader_that_awaits_between_rows_holds_up_no_writer(tmp_path, backend):
    need_backend(backend)
    handle = """
        reader, writer = sqlite3.connect(os.environ["DB"]), sqlite3.connect(os.environ["DB"], timeout=0)
        for _ in reader.execute("SELECT name FROM sqlite_master"):
            with writer:
                writer.execute("INSERT INTO verdicts VALUES (hex(randomblob(8)))")
            await asyncio.sleep(0.01)
        await say(1)
        """
    assert said(probe_project(tmp_path, handle), backend) == [1]


ALWAYS_IN_A_TRANSACTION = """
    class Always(sqlite3.Connection):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            self.execute("BEGIN")

        def commit(self):
            super().commit()
            self.execute("BEGIN")
    """


@pytest.mark.parametrize(
    "option",
    [
        "factory=Always",
        pytest.param("autocommit=False", marks=pytest.mark.skipif(sys.version_info < (3, 12), reason="Python 3.12")),
    ],
)
def test_connections_that_are_always_in_a_transaction(tmp_path, option):
    top = f"{ALWAYS_IN_A_TRANSACTION}\n    db = sqlite3.connect(os.environ['DB'], {option})"
    handle = f"assert db.in_transaction\n{NOTE}\ndb.commit()\nawait say(1)"
    assert notes(probe_project(tmp_path, handle, top=top, count=2)) == ["a-1", "a-2"]


WRITERS = [
    "import faulthandler; faulthandler.enable(); print('hello')",
    "import faulthandler; faulthandler.register(signal.SIGUSR1); print('hello')",
    "assert not os.isatty(sys.stdout.fileno()); print('hello')",
    "os.write(sys.stderr.fileno(), b'hello\\n')",
    "os.write(1, b'hello\\n')",
    "print('hello', file=sys.__stdout__)",
    "sys.stdout = os.fdopen(sys.stdout.fileno(), 'w', 1); print('hello')",
    "sys.stdout = open(1, 'w', 1); print('hello')",
    "import io; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, line_buffering=True); print('hello')",
    "import io; sys.stdout = io.TextIOWrapper(sys.stdout.detach(), line_buffering=True); print('hello')",
    "os.dup2(sys.stdout.fileno(), sys.stderr.fileno()); print('hello', file=sys.stderr)",
]


@pytest.mark.parametrize("code", WRITERS)
def test_each_instance_keeps_what_it_writes_to_its_descriptors(tmp_path, capfd, code):
    contract = probe_project(tmp_path, "print(os.environ['ME'])\nawait say(1)", top=code, count=2).contract

    def outputs():
        with SimFleet(contract) as fleet:
            fleet.run()
        return fleet.output("a-1"), fleet.output("a-2")

    assert outputs() == ("hello\na-1\n", "hello\na-2\n")
    descriptors = len(os.listdir("/dev/fd"))  # noqa: PTH208
    outputs()
    assert len(os.listdir("/dev/fd")) <= descriptors  # noqa: PTH208
    assert capfd.readouterr() == ("", "")


def test_a_task_group_is_unwound_quietly(tmp_path):
    rest = f"async with asyncio.TaskGroup() as group:\n group.create_task(asyncio.Event().wait())\n {FOR_EVER}"
    assert said(probe_project(tmp_path, rest=rest)) == [1]


def test_the_client_nats_core(tmp_path):
    if not find_spec("nats.client"):
        pytest.skip("needs nats-core, which needs Python 3.13")
    agent = """
        import os
        from nats.client import connect

        async def main():
            bus = await connect(os.environ["BUS"])
            async for message in await bus.subscribe("go"):
                await bus.publish("out", b"1")
        """
    assert said(probe_project(tmp_path).write("probe.py", agent)) == [1]
