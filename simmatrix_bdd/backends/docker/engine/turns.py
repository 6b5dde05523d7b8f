"""Has a run's containers leave its network one at a time, on an engine that needs it.

Before version 23, the engine takes two locks in one order as a container leaves a network, and in the other as it
forgets one that has just left. If the two meet, all its networking hangs until it is restarted:
https://github.com/moby/moby/issues/46661. A container leaves as it ends, and a call that kills it returns after that.
"""

import threading
from contextlib import AbstractContextManager, nullcontext

from docker import APIClient

_API_OF_ENGINE_23 = (1, 42)
_TURN = threading.Lock()
"""Other processes have networks of their own."""


def needs_turns(api: APIClient) -> bool:
    return tuple(map(int, api.api_version.split("."))) < _API_OF_ENGINE_23


def turn_to_leave(api: APIClient) -> AbstractContextManager[object]:
    return _TURN if needs_turns(api) else nullcontext()
