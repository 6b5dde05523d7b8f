"""Agents as programs on this machine."""

import os
import select
import signal
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.rig import Rig, puppet_contract

A = "puppet-1"
PUPPET = '"$0" -c "import asyncio, puppet; asyncio.run(puppet.main())"'


@pytest.mark.parametrize("backend", ["process"])
def test_an_agent_has_the_callers_environment_but_a_home_of_its_own(rig, monkeypatch):
    monkeypatch.setenv("FROM_THE_CALLER", "yes")
    with rig.case(1) as show:
        assert show.do(A, "variable", "FROM_THE_CALLER") == "yes"
        home, cache = (Path(show.do(A, "variable", name)) for name in ("HOME", "XDG_CACHE_HOME"))
        assert home.is_dir() and home != Path.home() and cache.is_relative_to(home)
        assert show.do(A, "variable", "PYTHONUSERBASE") != str(home / ".local")
        assert '"fleet": "toy"' in show.do(A, "read", "simmatrix.yaml")
        assert show.do(A, "variable", "BUS").startswith("nats://127.0.0.1:")
    assert not home.exists()


def test_an_agent_under_a_wrapper_script_may_finish_and_does_not_outlive_the_case(tmp_path):
    contract = puppet_contract(tmp_path, {"command": ["sh", "-c", f"{PUPPET}; echo never", "{{ python }}"]})
    fifo = tmp_path / "held-open"
    os.mkfifo(fifo)
    with (
        closing(Rig("process", contract)) as rig,
        os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe,
    ):
        with rig.case(1, 1) as show:
            show.do(A, "on_sigterm", None)
            show.do(A, "hold_open", str(fifo))
            for name in show.launches:
                show.world.terminate(name)
            assert show.ended("puppet-2") == -signal.SIGTERM
            show.until(lambda: "got SIGTERM" in show.world.output(A))
            assert show.do(A, "variable", "ME") == A
            assert show.world.exit_status(A) is None
            assert pipe.read() is None
        assert select.select([pipe], [], [], 60)[0]
        assert pipe.read() == b""


def test_a_helper_in_a_session_of_its_own_ends_with_the_case(tmp_path):
    need(Path("/proc/self/environ").exists(), "/proc")
    os.mkfifo(fifo := tmp_path / "held-open")
    script = f"setsid sh -c 'echo up; exec sleep 600' >held-open 2>&1 & exec {PUPPET}"
    contract = puppet_contract(tmp_path, {"command": ["sh", "-c", script, "{{ python }}"]})
    with (
        closing(Rig("process", contract)) as rig,
        os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe,
    ):
        with rig.case(1) as show:
            assert show.until(pipe.read) == b"up\n"
            assert pipe.read() is None
        assert select.select([pipe], [], [], 60)[0]
        assert pipe.read() == b""
