"""Ends a worker whose parent has dismissed it or has died.

It is a process of its own, because an agent that is busy in C code lets no other thread of the worker run. It is run
by its path and uses only the standard library, so that it starts in milliseconds.
"""

import os
import select
import signal
import sys

GRACE = 60
"""Seconds that a worker gets to clean up."""


def tie_to(lifeline: int, grace: float) -> None:
    """Once that pipe closes, this process gets SIGTERM, and SIGKILL `grace` seconds later."""
    heartbeat, _ = os.pipe()  # the other end stays open for as long as this process lives
    command = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(lifeline), str(grace)]
    os.set_inheritable(lifeline, True)
    os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, heartbeat, 0)])
    os.close(heartbeat)
    os.close(lifeline)


def _watch(worker: int, lifeline: int, grace: float) -> None:
    ends = select.poll()
    for descriptor in (0, lifeline):
        ends.register(descriptor, select.POLLIN)
    ends.poll()
    ends.unregister(lifeline)
    for number in (signal.SIGTERM, signal.SIGKILL):
        if os.getppid() != worker:
            return
        os.kill(worker, number)
        if ends.poll(grace * 1000):
            return


if __name__ == "__main__":
    _watch(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
