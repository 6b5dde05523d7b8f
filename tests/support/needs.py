"""Skips for what a machine lacks. Under CI=true everything is installed, so there a missing part fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from simmatrix_bdd.bus.nats.memory.brokers import VERSION

QUICK = "SIMMATRIX_TESTS_QUICK"
_NO_PART = ("the in-process backend", "/proc")
_UNPACKED = Path(__file__).parents[2] / ".tools" / "nats-server-2.10"


def need(found, what):
    if os.environ.get(QUICK) and not what.startswith(_NO_PART):
        pytest.skip("needs a part that --quick does without")
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found


def need_redis():
    need(shutil.which("redis-server") and shutil.which("redis-cli"), "redis-server and redis-cli")


def need_modelled_server():
    """The nats-server that the in-memory JetStream models: the one that `.ci/run` unpacks, or one on PATH."""
    for program in (shutil.which("nats-server", path=_UNPACKED), shutil.which("nats-server")):
        if program and f"v{VERSION}" in subprocess.run([program, "-v"], capture_output=True, text=True).stdout.split():
            return need(program, "nats-server")
    return need(None, f"nats-server {VERSION}, which scripts/ci-setup-backends.sh puts into .tools/")
