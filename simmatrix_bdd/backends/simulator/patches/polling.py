"""Waiting for descriptors, on virtual time. Importing this module registers the substitutes."""

import select
import selectors
from collections.abc import Callable
from typing import Any

from ..processes.turn_state import substitute, waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor, current_actor

_poll = select.poll


def readiness(descriptor: int, events: int) -> Callable[[], object]:
    poll = _poll()
    poll.register(descriptor, events)
    return lambda: poll.poll(0)


def _select_events(
    actor: Actor, process: VirtualProcess, original: Any, selector: Any, timeout: float | None = None
) -> Any:
    return actor.wait_for(lambda: original(selector, 0), timeout, polls=True)


for _name in ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector"):
    if hasattr(selectors, _name):
        waiting_substitute(getattr(selectors, _name), "select")(_select_events)


@waiting_substitute(select, "select")
def _select(
    actor: Actor, process: VirtualProcess, original: Any, reads: Any, writes: Any, errors: Any, timeout: Any = None, /
) -> Any:
    groups = list(reads), list(writes), list(errors)
    actor.wait_for(lambda: any(original(*groups, 0)), timeout, polls=True)
    return original(*groups, 0)


class _Poll:
    def __init__(self) -> None:
        self._real = _poll()
        self.register, self.modify, self.unregister = self._real.register, self._real.modify, self._real.unregister

    def poll(self, milliseconds: float | None = None, /) -> Any:
        if not (actor := current_actor()):
            return self._real.poll(milliseconds)
        seconds = None if milliseconds is None or milliseconds < 0 else milliseconds / 1000
        return actor.wait_for(lambda: self._real.poll(0), seconds, polls=True)


substitute(select, "poll")(lambda *_: _Poll())
