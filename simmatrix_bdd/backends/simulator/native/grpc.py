"""gRPC is refused before it gets as far as a socket. Importing this module registers the substitute.

It holds a deadline from the agent's virtual clock against the real one, so a call may fail without trying to connect.
"""

import _imp
import sys
from typing import Any

from ..processes.turn_state import TurnState, current_process, substitute
from ..processes.virtual_process import VirtualProcess

_CORE = "grpc._cython.cygrpc"
_ENDPOINTS = ("Channel", "AioChannel", "Server", "AioServer")


class _RefusedEndpoint:
    """Outside an instance's turn, a class with this base acts as it did without."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if process := current_process():
            process.refuse("uses gRPC, which opens its sockets in C")
        return cls.__bases__[1](*args, **options)


def cover_grpc() -> None:
    core = sys.modules.get(_CORE)
    for name in _ENDPOINTS if core else ():
        original = getattr(core, name, None)
        if original and not issubclass(original, _RefusedEndpoint):
            setattr(core, name, type(name, (_RefusedEndpoint, original), {}))


@substitute(_imp, "exec_dynamic")
def _execute(state: TurnState, process: VirtualProcess, original: Any, module: Any) -> Any:
    result = original(module)
    cover_grpc()
    return result
