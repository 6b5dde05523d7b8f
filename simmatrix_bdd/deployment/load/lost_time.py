"""The time for which a loaded machine keeps a fleet from running, and deadlines that give it back.

Linux tells how long each thread has waited for a core. The machine's load alone would not do: an agent that sleeps
loses nothing to it, and its silence is then its own.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

CROWDED = 4
"""Threads that want each core, from which the machine is starved."""
HELD_UP = 0.4
"""Seconds lost within one, from which an agent may have missed a timeout of its own. Clients have some of 0.5s."""
_LOOK_EVERY, _NEGLIGIBLE, _STANDSTILL = 0.1, 0.1, 0.5
_LOAD = Path("/proc/loadavg")


def threads_for_each_core() -> float:
    """Those that run or wait to, besides the caller. Only Linux tells."""
    try:
        return (int(_LOAD.read_text().split()[3].partition("/")[0]) - 1) / (os.cpu_count() or 1)
    except OSError:
        return 0.0


class LostTime:
    """Of one fleet. On virtual time it is never looked at, and stays at nothing."""

    def __init__(self) -> None:
        self.total = 0.0
        self.worst_second = 0.0
        """Starts and stops are not in this. One that took long and went well has done no harm."""
        self.was_crowded = False
        self._processes: dict[str, int | None] = {}
        self._starting: set[str] = set()
        self._ending: set[str] = set()
        self._waited: dict[str, float] = {}
        """By thread, as last read."""
        self._recent: deque[tuple[float, float]] = deque()
        self._looked = 0.0

    def follow(self, instance: str, pid: int | None) -> None:
        """From its start. `None` for a process that cannot be seen, such as a container's."""
        if not self._processes:
            self._own_loss()
            self._looked = time.monotonic()
        self._processes[instance] = pid
        self._starting.add(instance)
        self._ending.discard(instance)

    def note_ready(self, instances: list[str]) -> None:
        if self._starting.intersection(instances):
            self.look(at_once=True)
            self._starting.difference_update(instances)

    def note_ending(self, instances: list[str]) -> None:
        self._ending.update(instances)

    def note_pause(self, seconds: float) -> None:
        """The harness woke so much too late. That shows a quota, or a machine that stood still."""
        if seconds >= _STANDSTILL and any(self._processes.values()):
            self._loss_of_each()
            self._looked = time.monotonic()
            self._add(seconds, at_work=seconds)

    def look(self, *, at_once: bool = False) -> None:
        if not self._processes:
            return
        now = time.monotonic()
        span = now - self._looked
        if span < _LOOK_EVERY and not at_once:
            return
        self._looked, crowd = now, threads_for_each_core()
        losses, own = self._loss_of_each(), self._own_loss()
        unseen = {instance for instance, pid in self._processes.items() if pid is None}
        if (unseen and crowd >= 2 * CROWDED) or (unseen & self._starting and crowd > 1):  # a start is all work
            own = span * (1 - 1 / crowd)  # what a thread that wanted a core all the time would have lost
        at_work = [loss for instance, loss in losses.items() if instance not in self._starting | self._ending]
        if not self._starting:
            self.was_crowded |= crowd >= CROWDED
            at_work.append(own)
        self._add(min(span, max([own, *losses.values()])), at_work=min(span, max(at_work, default=0)))

    def _add(self, lost: float, *, at_work: float) -> None:
        self.total += lost
        self._recent.append((self._looked, at_work))
        while self._recent[0][0] <= self._looked - 1:
            self._recent.popleft()
        self.worst_second = max(self.worst_second, sum(seconds for _, seconds in self._recent))

    def _loss_of_each(self) -> dict[str, float]:
        seen = {instance: pid for instance, pid in self._processes.items() if pid}
        return {instance: sum(map(self._newly_waited, _threads_below(pid))) for instance, pid in seen.items()}

    def _own_loss(self) -> float:
        """The harness's other threads carry the fleet's messages, and play its stubs."""
        others = [each.native_id for each in threading.enumerate() if each is not threading.current_thread()]
        return max((self._newly_waited(f"/proc/self/task/{thread}") for thread in others), default=0.0)

    def _newly_waited(self, thread: str) -> float:
        try:
            waited = int(Path(thread, "schedstat").read_bytes().split()[1]) / 1e9
        except (OSError, IndexError):
            return 0.0
        before, self._waited[thread] = self._waited.get(thread, 0.0), waited
        return max(0.0, waited - before)


def _threads_below(pid: int) -> Iterator[str]:
    """The folders in /proc of its threads, and of those of its descendants: a command may be a wrapper."""
    with suppress(OSError):
        for thread in list(Path(f"/proc/{pid}/task").iterdir()):
            yield str(thread)
            with suppress(OSError):
                for child in (thread / "children").read_bytes().split():
                    yield from _threads_below(int(child))


class Deadline:
    """When its time is up, it goes on for as long as the fleet has lost meanwhile, and so on, up to `most` seconds."""

    def __init__(self, now: Callable[[], float], lost: LostTime, seconds: float, most: float) -> None:
        lost.look()
        self._now, self._lost, self._given_back = now, lost, lost.total
        self._end, self._last = now() + seconds, now() + most
        self._is_over = False
        self.was_cut_short = False
        """It ended although the fleet had not had its time."""

    def left(self) -> float:
        """0 once it is over."""
        now = self._now()
        if self._end - now <= 1e-9 and not self._is_over:
            self._lost.look(at_once=True)
            owed, self._given_back = self._lost.total - self._given_back, self._lost.total
            if owed >= _NEGLIGIBLE:
                self._end = min(now + owed, self._last)
            self._is_over = self._end - now <= 1e-9
            self.was_cut_short = self._is_over and owed >= _NEGLIGIBLE
        return 0.0 if self._is_over else self._end - now
