"""Notices when a library hands one instance's work to a thread of another. Importing this registers the substitutes.

A library that starts a worker on first use, and keeps it in a global variable, does that. The worker may have died
with its instance, and then the work would never be done.
"""

import threading
from typing import Any

from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import ThreadActor, current_actor

SHARED_WORKER = (
    "hands work to a thread that a library keeps for all instances, unless the library's folder is in pythonpath"
)
_WAITER = "_simmatrix_waiter"
_GRACE = 0.001


@substitute(threading.Condition, "wait")
def _wait(state: TurnState, process: VirtualProcess, original: Any, condition: Any, *args: Any, **options: Any) -> Any:
    """Queues, events and semaphores all wait here."""
    if isinstance(current_actor(), ThreadActor):
        vars(condition)[_WAITER] = process.identity
    return original(condition, *args, **options)


@substitute(threading.Condition, "notify")
def _notify(state: TurnState, process: VirtualProcess, original: Any, condition: Any, n: int = 1) -> None:
    """A library may have noticed that its worker is gone, and have started another that has yet to wait."""
    original(condition, n)

    def check() -> None:
        if vars(condition)[_WAITER] is not process.identity and not process.is_over:
            process.case.refuse(process.name, SHARED_WORKER)

    if vars(condition).get(_WAITER, process.identity) is not process.identity:
        process.scheduler.clock.later(_GRACE, check)
