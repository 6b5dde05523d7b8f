"""Loopback ports that are ours before anything listens on them, and stay ours while it restarts.

Asking the system for a free port and letting go of it is a race: another run, or any outgoing connection, may take it
first. So numbers come from below the range of outgoing connections, and a UDP socket on the same number is the lock
between runs. The system releases that lock however its owner ends.
"""

import random
import socket

from ..errors import CannotTell

_NUMBERS = range(20_000, 32_768)
_TRIES = 2000


class ReservedPort:
    def __init__(self) -> None:
        for number in random.SystemRandom().sample(_NUMBERS, _TRIES):
            if lock := _claim(number):
                self.number, self._lock = number, lock
                return
        raise CannotTell(f"no port between {_NUMBERS[0]} and {_NUMBERS[-1]} is free")

    def close(self) -> None:
        self._lock.close()


def _claim(number: int) -> socket.socket | None:
    lock = socket.socket(type=socket.SOCK_DGRAM)
    try:
        lock.bind(("127.0.0.1", number))
        with socket.socket() as trial:
            trial.bind(("0.0.0.0", number))  # never listens; fails if any address of this machine has the port
    except OSError:
        lock.close()
        return None
    return lock


def answers(port: int) -> bool:
    """Whether something listens on that loopback port."""
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return False
    return True
