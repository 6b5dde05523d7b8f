"""The warm interpreter. It imports an agent's libraries, and then forks for each start that it is asked for.

A request is the command's words and the variables that vary, with the pipe for its output. A fork that stands between
the server and the agent answers with the agent's process id, and later with its exit status.
"""

import atexit
import gc
import marshal
import os
import select
import signal
import socket
import sys

from . import program
from .generators import noting_generators
from .libraries import Libraries
from .vetting import can_be_shared

PADDING = "SIMMATRIX_ROOM"
"""A long variable, which makes room in the server's memory for an agent's own."""


def main() -> None:
    if os.fork():  # it serves every worker of the run, and so is no child of one
        os._exit(0)
    address, lifeline, lock = sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    with open(address + ".order", "rb") as file:
        order = marshal.load(file)
    os.close(os.open("/proc/self/mem", os.O_WRONLY))  # no agent could take its own name without it
    atexit.register(gc.unfreeze)  # or no collection would reach the main module, and flush the files that it holds
    libraries = Libraries(order["folders"], order["own"])
    if not set(order["own"]).isdisjoint(sys.modules):
        return
    with noting_generators() as generators:
        for name in order["libraries"]:
            if name not in sys.modules and can_be_shared(name, libraries, set(order["varying"])):
                __import__(name)
    gc.freeze()  # a collection would write to every page, which each fork would then have to copy
    if line := _serve(address, lifeline, lock):
        words = _become_agent(line)
        for generator in generators:
            generator.seed()
        program.run(words)


def _serve(address: str, lifeline: int, lock: int) -> socket.socket | None:
    """Returns in a fork for each caller, and in the server once the run is over."""
    folder = os.open(os.path.dirname(address), os.O_RDONLY)
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{folder}/{os.path.basename(address)}")  # the whole path may be too long
        listener.listen()
        os.close(folder)
        os.close(lock)
        while lifeline not in select.select([listener.fileno(), lifeline], [], [])[0]:
            line, _ = listener.accept()
            if not os.fork():
                os.close(lifeline)
                signal.signal(signal.SIGCHLD, handler)
                return line
            line.close()
    return None


def _become_agent(line: socket.socket) -> list[str]:
    _, (output,), _, _ = socket.recv_fds(line, 1, 1)
    with line.makefile("rb") as file:
        command, words, variables = marshal.load(file)
    if agent := os.fork():
        try:
            os.setpgid(agent, agent)
        except OSError:  # it has done so itself, and gone on
            pass
        os.close(output)
        try:
            line.sendall(b"%d\n" % agent)
            line.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(agent, 0)[1]))
        finally:
            os._exit(0)
    os.setpgid(0, 0)
    line.close()
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    os.close(output)
    _take_identity(command, variables)
    return list(words)


def _take_identity(command: list[str], variables: dict[str, str]) -> None:
    """Also as others see it under /proc, where the harness looks for an agent's stray descendants."""
    whole = variables | {key: value for key, value in os.environ.items() if key not in variables and key != PADDING}
    os.environ.clear()  # after which the C library no longer points into what is overwritten below
    os.environ.update(whole)
    sys.orig_argv[:] = command
    with open("/proc/self/stat", "rb") as file:
        places = [int(field) for field in file.read().rpartition(b")")[2].split()[45:49]]
    texts = command, [f"{key}={value}" for key, value in whole.items()]
    memory = os.open("/proc/self/mem", os.O_WRONLY)
    for start, end, entries in zip(places[::2], places[1::2], texts, strict=True):
        text = os.fsencode("\0".join(entries))[: end - start - 1]
        os.pwrite(memory, text.ljust(end - start, b"\0"), start)
    os.close(memory)
