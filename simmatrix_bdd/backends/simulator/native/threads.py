"""Threads that a library starts in C for an agent. They run beside the scheduler, on real time."""

import threading
from time import monotonic, sleep

from .kernel import is_busy, living_threads, times_of

_BREATH, _PATIENCE = 0.001, 5.0
_COMPUTING = 0.02
"""Seconds of CPU at a stretch, after which a thread is taken for one that computes, and is waited for no more."""


class NativeThreads:
    def __init__(self) -> None:
        self.owners: dict[int, object] = {}
        """By the kernel's id of each thread: the run whose agents started it."""
        self._outsiders: set[int] = set()
        self._run: object = None
        self._computing: set[int] = set()

    def begin(self, run: object) -> None:
        """Any thread that appears from now on is an agent's."""
        self._outsiders, self._run = living_threads(), run
        self.owners = {thread: owner for thread, owner in self.owners.items() if thread in self._outsiders}

    def owner_of(self, thread: int) -> object:
        return self.owners.get(thread) or (None if thread in self._outsiders else self._run)

    def end(self) -> None:
        """Waits until they have done what they were told, so that the machine's load does not decide what is seen."""
        self._note_new_ones()
        if self.owners:
            self._await_rest()
        self._run = None

    def _note_new_ones(self) -> None:
        if new := living_threads() - self._outsiders:
            new -= {thread.native_id for thread in threading.enumerate()}
            self.owners = dict.fromkeys(new, self._run) | self.owners

    def _await_rest(self) -> None:
        """One that only waits for the interpreter's lock seems at rest, but has moved on after a breath."""
        deadline = monotonic() + _PATIENCE
        first = before = self._progress()
        while first and monotonic() < deadline:
            sleep(_BREATH)
            self._note_new_ones()
            now = self._progress()
            if now == before and not any(is_running for is_running, _ in now.values()):
                return
            for thread, (_, used) in now.items():
                if used - first.get(thread, (False, 0.0))[1] > _COMPUTING:
                    self._computing.add(thread)
            before = now

    def _progress(self) -> dict[int, tuple[bool, float]]:
        """For each: whether it runs or wants to, and its seconds of CPU."""
        own = (thread for thread, owner in self.owners.items() if owner is self._run and thread not in self._computing)
        return {thread: (is_busy(thread), times_of(thread).running) for thread in own}
