"""Tracks which delivery the running code is working on.

It is a context variable, so tasks, timers and `to_thread` inherit it from the code that starts them. It changes where
code is given something: by a queue, or by a task that took it from a queue on the caller's behalf.
"""

import asyncio
import contextvars
from collections.abc import Generator
from typing import Any, NamedTuple


class QueuedItem(NamedTuple):
    """Something that was put in a queue."""

    item: object
    queue: object
    delivery: int | None
    is_message: bool = False
    """It is the client library's own object for that delivery."""


class Work(NamedTuple):
    delivery: int | None = None
    queue: object = None
    """Where it came from."""
    owner: object = None
    """The task that was given the message itself."""
    before: int | None = None
    """The delivery that this one took the place of."""


WORK = contextvars.ContextVar("simmatrix_work", default=Work())  # noqa: B039
TAKEN: contextvars.ContextVar[QueuedItem | None] = contextvars.ContextVar("simmatrix_taken", default=None)


def running_task() -> object:
    loop = asyncio._get_running_loop()
    return asyncio.current_task(loop) if loop else None


def take(queued: QueuedItem) -> None:
    """A handler that takes a token or a connection goes on with its own message. A worker takes on another's."""
    work, task = WORK.get(), running_task()
    TAKEN.set(queued)
    if queued.is_message:
        WORK.set(Work(queued.delivery, queued.queue, task))
    elif queued.queue is work.queue or (queued.delivery is not None and work.owner is not task):
        WORK.set(Work(queued.delivery, queued.queue, before=work.delivery))


class Task(asyncio.Task[Any]):
    """`wait_for`, `next_msg` and `messages` take from a queue in a task of their own, whose result is the item."""

    def __init__(self, coro: Any, *, context: contextvars.Context | None = None, **options: Any) -> None:
        self._own_context = contextvars.copy_context() if context is None else context
        self._inherited = self._own_context.get(TAKEN)
        super().__init__(coro, context=self._own_context, **options)

    @property
    def delivery(self) -> int:
        """The id of the one that it works on, or 0."""
        return self._own_context.get(WORK, Work()).delivery or 0

    def result(self) -> Any:
        return self._hand_on(super().result())

    def __await__(self) -> Generator[Any, None, Any]:
        return self._hand_on((yield from super().__await__()))

    def _hand_on(self, result: object) -> Any:
        queued = self._own_context.get(TAKEN)
        if queued and queued is not self._inherited and queued.item is result and running_task():
            take(queued)
        return result
