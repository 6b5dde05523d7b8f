"""`python -m behave` and `python -m simmatrix_bdd`, forked from an interpreter that has made their imports.

Most commands in these tests would spend more time on importing than on their work. Each is still a process of its own.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from functools import cache

# Only what these commands import before they start an agent, and not the steps, whose import registers them.
AHEAD = [
    "behave.configuration",
    "behave.runner",
    "simmatrix_bdd.cli",
    "simmatrix_bdd.backends.simulator.world",
    "simmatrix_bdd.report.html.page",
    "simmatrix_bdd.explore.claims",
]


def _variables():
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


USUAL_VARIABLES = _variables()


def can_fork():
    """An import may read a variable, so a test that sets one needs a fresh interpreter."""
    return _variables() == USUAL_VARIABLES


@cache
def _server():
    server = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def run_module(folder, module, *arguments):
    """Returns its exit code and its output."""
    server = _server()
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as output:
        print(json.dumps([output.name, str(folder), module, *map(str, arguments)]), file=server.stdin, flush=True)
        child = int(server.stdout.readline())
        try:
            return int(server.stdout.readline()), output.read()
        except BaseException:  # the test's time is up
            os.kill(child, signal.SIGKILL)
            server.stdout.readline()
            raise


def _serve():
    for name in AHEAD:
        importlib.import_module(name)
    gc.freeze()
    while order := sys.stdin.readline():
        if not (child := os.fork()):
            _become(*json.loads(order))
            return
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _become(output, folder, module, *arguments):
    with open(os.devnull) as nothing, open(output, "a") as file:  # noqa: PTH123
        for source, number in ((nothing, 0), (file, 1), (file, 2)):
            os.dup2(source.fileno(), number)
    os.chdir(folder)
    sys.path[0], sys.argv[1:] = folder, arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
