"""An `asyncio.Queue` passes on, with each item, the delivery that it belongs to. Importing this registers that."""

import asyncio
from collections import deque
from typing import Any

from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess
from .nats_client import delivery_of
from .work import TAKEN, WORK, QueuedItem, Work, take

_QUEUED = "_simmatrix_queued"


@substitute(asyncio.Queue, "put_nowait")
def _put(state: TurnState, process: VirtualProcess, original: Any, queue: Any, item: object) -> None:
    original(queue, item)
    queued = vars(queue).setdefault(_QUEUED, {})
    queued.setdefault(id(item), deque()).append(_wrap(queue, item))


def _wrap(queue: object, item: object) -> QueuedItem:
    if (delivery := delivery_of(item)) is not None:
        return QueuedItem(item, queue, delivery, is_message=True)
    work, taken = WORK.get(), TAKEN.get()
    if taken and taken.item is item and taken.queue is queue:  # given back, as to a pool or for another try
        if work.queue is queue:
            WORK.set(Work(work.before))
        return taken
    return QueuedItem(item, queue, work.delivery)


@substitute(asyncio.Queue, "get_nowait")
def _get(state: TurnState, process: VirtualProcess, original: Any, queue: Any) -> object:
    item = original(queue)
    queued = vars(queue).get(_QUEUED, {})
    if alike := queued.get(id(item)):
        take(alike.pop() if isinstance(queue, asyncio.LifoQueue) else alike.popleft())
        if not alike:
            del queued[id(item)]
    return item
