"""Takes the interpreter back from an agent that keeps it: when its time is up, or when the run is told to end."""

import _signal  # type: ignore[import-not-found]  # `signal` tries to make an enum of each handler, which is slow
import contextlib
import signal
import sys
from _thread import get_native_id
from bdb import BdbQuit
from collections.abc import Iterator
from signal import setitimer
from time import process_time
from types import FrameType

from ....history.output.tracebacks import repeated_traceback
from ..native.kernel import living_threads, times_of
from ..scheduler.actors import Actor, MainActor
from ..scheduler.frames import agent_frames, force_out, may_be_interrupted
from .turn_state import TurnState
from .virtual_process import VirtualProcess

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AGAIN = 0.05
_LAST_CHANCE = 0.5
_SPARE_FRAMES = 100
_SEARCHED, _MANY = 200_000, 10  # characters of output, and tracebacks of one kind in them


class Watchdog:
    def __init__(self, state: TurnState, timeout: float) -> None:
        self.interruption: int | None = None
        """A signal for the run itself. It is held back, because an agent could catch what its handler raises."""
        self._state, self._timeout = state, timeout
        self._overdue = False
        self._import_allowance = 30.0
        self._is_hurried = self._is_held = False
        self._cpu_at_start = 0.0
        self._starved: dict[int, float] = {}
        """By thread, the seconds without a core that are accounted for."""

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        handlers = {number: handler for number in _ENDING if callable(handler := _signal.getsignal(number))}
        for number in handlers:
            _signal.signal(number, self._hold_back)
        self._is_hurried, self._cpu_at_start = False, process_time()
        self._starved = {get_native_id(): times_of(get_native_id()).starved}
        previous = _signal.signal(signal.SIGALRM, self._alarm)
        timer = setitimer(signal.ITIMER_REAL, self._timeout * 0.9, _AGAIN)
        try:
            yield
        finally:
            for number, handler in handlers.items():
                _signal.signal(number, handler)
            setitimer(signal.ITIMER_REAL, *timer)
            _signal.signal(signal.SIGALRM, previous)
            self._overdue = False
            interruption, self.interruption = self.interruption, None
            if interruption:
                signal.raise_signal(interruption)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """For a debugger's prompt. Afterwards the agents have all their time anew."""
        setitimer(signal.ITIMER_REAL, 0)
        self._is_held = True
        try:
            yield
        finally:
            self._is_held, self._cpu_at_start = False, process_time()
            self._overdue = False
            setitimer(signal.ITIMER_REAL, _LAST_CHANCE if self.interruption else self._timeout * 0.9, _AGAIN)

    @property
    def is_overdue(self) -> bool:
        """Time has run out between two turns."""
        return self._overdue

    def hurry(self) -> None:
        """What runs from now on gets only a moment."""
        self._overdue, self._is_hurried = False, True
        setitimer(signal.ITIMER_REAL, min(self._timeout, _LAST_CHANCE), _AGAIN)

    def check(self, process: VirtualProcess) -> None:
        """Before a turn. Time may have run out between two of them."""
        if self._overdue and process.status is None:
            self._stop(process, "")

    def _hold_back(self, number: int, frame: FrameType | None) -> None:
        if not self.interruption:
            self.interruption = number
            self.hurry()
        if self._is_held and isinstance(Actor.running, MainActor | None):
            raise BdbQuit

    def _alarm(self, number: int, frame: FrameType | None) -> None:
        """The agent may have used up the stack. If it is interrupted, the spare frames stay until its turn ends."""
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _SPARE_FRAMES)
        if (owed := self._time_owed()) > _AGAIN:
            setitimer(signal.ITIMER_REAL, owed, _AGAIN)
        else:
            self._interrupt(frame)
        sys.setrecursionlimit(limit)

    def _time_owed(self) -> float:
        """Time in which a loaded machine gave the agents no core is not theirs."""
        if self._is_hurried or self._overdue:
            return 0
        before, self._starved = self._starved, {thread: times_of(thread).starved for thread in living_threads()}
        starved = sum(seconds - before.get(thread, 0) for thread, seconds in self._starved.items())
        return min(starved, self._timeout * 0.9 - (process_time() - self._cpu_at_start))

    def _interrupt(self, frame: FrameType | None) -> None:
        state, process, actor = self._state, self._state.current, Actor.running
        frame = actor.frame(frame) if actor and actor.is_at_work else None
        if process is None or not may_be_interrupted(frame):  # the bookkeeping between turns must finish
            self._overdue = True
            return
        if self._import_allowance > 0 and not self.interruption and state.importing_library(frame):
            self._import_allowance -= self._timeout  # slow, but once for a run and not the agent's doing
            self._cpu_at_start = process_time()
            setitimer(signal.ITIMER_REAL, self._timeout * 0.9, _AGAIN)
            return
        frames = list(agent_frames(frame))
        if self._overdue and process.status is not None and isinstance(actor, MainActor):  # it swallows what is raised
            force_out(frames)
        self._overdue = True
        own = next((f for f in frames if state.modules.owns(f.f_globals.get("__name__", ""))), None)
        self._stop(process, f", at {own.f_code.co_filename}:{own.f_lineno}" if own else "")

    def _stop(self, process: VirtualProcess, place: str) -> None:
        if self.interruption:
            process.give_up(f"{process.name} was interrupted by {signal.Signals(self.interruption).name}")
        busy = f"hangs or spins: it kept the interpreter busy for bus.timeout ({self._timeout:g}s){place}"
        if repeated := repeated_traceback(process.output.text()[-_SEARCHED:], _MANY):
            lines = [f"{process.name} {busy}. It fails again and again, as on a message that keeps coming back:"]
            process.give_up("\n    ".join([*lines, repeated.error, *repeated.frames]))
        process.refuse(busy)
