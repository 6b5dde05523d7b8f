"""Libraries that work in C see the agent's own environment, and reach no address."""

import ctypes
import os
import socket
from ctypes.util import find_library

import pytest

from simmatrix_bdd import CannotTell
from tests.support.needs import need
from tests.support.probes import probe_project, said

GETENV = "import ctypes\ngetenv = ctypes.CDLL(None).getenv\ngetenv.restype = ctypes.c_char_p"
DIAL = """
import ctypes

def dial(port):
    library = ctypes.CDLL("libcrypto.so.3")
    library.BIO_new_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(library.BIO_new_connect(f"127.0.0.1:{port}".encode()))
    is_connected = library.BIO_ctrl(connection, 101, 0, None) == 1  # BIO_do_connect
    library.BIO_free_all(connection)
    library.ERR_clear_error()
    return is_connected
"""


def test_each_instance_has_its_own_variables_in_c(tmp_path, monkeypatch):
    monkeypatch.setenv("INHERITED", "outer")
    handle = """
        if os.environ["ME"] == "a-1":
            os.environ["ADDED"] = "first"
            del os.environ["INHERITED"]
        await asyncio.sleep(0.01)
        await say([(getenv(name) or b"").decode() for name in (b"ME", b"ADDED", b"INHERITED")])
    """
    project = probe_project(tmp_path, handle, top=GETENV, count=2)
    assert sorted(said(project)) == [["a-1", "first", ""], ["a-2", "", "outer"]]
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    assert [getenv(name) for name in (b"ADDED", b"INHERITED", b"HOME")] == [None, b"outer", os.environb.get(b"HOME")]


def test_an_agent_has_its_own_time_zone(tmp_path):
    project = probe_project(tmp_path, "await say(time.strftime('%H'))", agent={"env": {"TZ": "JST-9"}})
    assert said(project) == ["21"]


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.setblocking(False)
        yield own


def test_any_library_is_refused_before_it_connects_and_works_again_outside_the_case(tmp_path, listener):
    need(find_library("crypto") == "libcrypto.so.3", "OpenSSL 3")
    port = listener.getsockname()[1]
    project = probe_project(tmp_path, f"await say(dial({port}))", top=DIAL)
    with pytest.raises(CannotTell, match=rf"a-1 connects to 127.0.0.1:{port} through libcrypto.*use @process"):
        said(project)
    with pytest.raises(BlockingIOError):
        listener.accept()
    exec(DIAL, outside := {})
    assert outside["dial"](port)
    listener.accept()[0].close()


ZMQ = "import zmq\ncontext = zmq.Context()\nout = context.socket(zmq.PUSH)\nout.linger = 0"


def test_a_library_that_connects_on_a_thread_of_its_own_is_refused(tmp_path, listener):
    port = listener.getsockname()[1]
    project = probe_project(tmp_path, f"out.connect('tcp://127.0.0.1:{port}')\nawait say(1)", top=ZMQ)
    with pytest.raises(CannotTell, match=rf"connects to 127.0.0.1:{port} through libzmq.*use @process"):
        said(project)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_such_a_library_runs_while_it_reaches_for_no_address(tmp_path):
    handle = """
        out.bind("inproc://own")
        back = context.socket(zmq.PULL)
        back.connect("inproc://own")
        out.send(b"7")
        await say(int(back.recv()))
        back.close()
    """
    assert said(probe_project(tmp_path, handle, top=ZMQ)) == [7]


def test_such_a_library_may_not_listen_on_a_real_address(tmp_path):
    project = probe_project(tmp_path, "out.bind('ipc://door')", top=ZMQ)
    with pytest.raises(CannotTell, match="a-1 listens at door through libzmq"):
        said(project)
    assert not (tmp_path / "door").exists()


@pytest.mark.parametrize("call", ["grpc.insecure_channel({})", "await grpc.aio.insecure_channel({})"])
def test_grpc_is_refused_though_its_deadline_passes_before_it_connects(tmp_path, listener, call):
    channel = call.format(f"'127.0.0.1:{listener.getsockname()[1]}'")
    project = probe_project(tmp_path, f"{channel}.unary_unary('/shop/price')(b'', timeout=2)", top="import grpc")
    with pytest.raises(CannotTell, match=r"a-1 uses gRPC.*use @process"):
        said(project)
