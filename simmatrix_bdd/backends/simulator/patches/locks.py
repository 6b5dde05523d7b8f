"""A lock on virtual time. Conditions, events, semaphores, queues and futures are all built on it."""

from _thread import allocate_lock
from functools import partial

from ..scheduler.actors import Actor, current_actor


class Lock:
    """A library may keep one for longer than a case, so for anybody but an actor it is the real thing."""

    def __init__(self) -> None:
        self._real = allocate_lock()
        self._waiting: list[Actor] = []
        self._holder: Actor | None = None

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        actor = current_actor()
        if self._take(actor):
            return True
        if actor is None or not blocking:
            return self._real.acquire(blocking, timeout)
        seconds = None if timeout < 0 else timeout
        self._waiting.append(actor)
        try:
            if self._holder and self._holder.owner is not actor.owner:
                return actor.wait_for(partial(self._may_take, actor), seconds, polls=True) and self._take(actor)
            return actor.wait_for(partial(self._take, actor), seconds)
        finally:
            self._waiting.remove(actor)

    def _take(self, actor: Actor | None) -> bool:
        if self._real.acquire(False) or self._is_abandoned(actor):
            self._holder = actor
            return True
        return False

    def _may_take(self, actor: Actor) -> bool:
        return not self._real.locked() or self._is_abandoned(actor)

    def _is_abandoned(self, actor: Actor | None) -> bool:
        """A library's lock, which another instance held when it died. A new process would find it free."""
        holder = self._holder
        return bool(actor and holder and holder.owner is not actor.owner and holder.owner.is_over)

    def release(self) -> None:
        self._holder = None
        self._real.release()
        for actor in self._waiting:
            actor.wake()

    def locked(self) -> bool:
        return self._real.locked()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def _at_fork_reinit(self) -> None:
        self._real, self._waiting = allocate_lock(), []
