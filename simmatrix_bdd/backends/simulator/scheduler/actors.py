"""The threads of instances. One runs at a time, until it waits: then the scheduler has the interpreter back.

An instance's main thread is a greenlet, which is cheap to switch to and gets the watchdog's signal. The threads that
it starts are real ones, so that thread-local data works, and each runs only while it holds a baton.
"""

import asyncio
import contextlib
import ctypes
import sys
import threading
from _thread import allocate_lock, get_ident
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar, Protocol, TypeVar

from greenlet import getcurrent, greenlet

from .clock import NEVER, Clock
from .frames import Halt, agent_frames, force_out, may_be_interrupted, run_agent_code
from .timers import Timers

T = TypeVar("T")
Probe = Callable[[], object]
_HALTS = 10  # a `finally` that waits has to be halted again
_PATIENCE = 0.2
_MOST_TURNS_IN_A_ROW = 1000
_start, _join = threading.Thread.start, threading.Thread.join


class Owner(Protocol):
    """The process of an actor."""

    @property
    def may_run(self) -> bool: ...

    @property
    def is_over(self) -> bool: ...

    def take_turn(self, actor: "Actor") -> None: ...

    def has_news_for(self, actor: "Actor") -> bool:
        """A signal has come whose handler it has yet to run."""

    def has_resumed(self, actor: "Actor") -> None:
        """Called in the actor."""


class Scheduler:
    def __init__(self, clock: Clock, timers: Timers) -> None:
        self.clock, self.timers = clock, timers
        self.probes: dict[Actor, Probe] = {}
        """For each actor that waits for a descriptor: whether that is ready."""
        self.chores: list[Callable[[], None]] = []
        """What the harness does with descriptors of its own."""
        self.latest: Actor | None = None
        """Whose turn it is, or was last."""
        self.has_answered = False
        """Set by a chore that has brought an answer from a store."""

    def wake(self, actor: "Actor", when: float) -> None:
        if when < actor.due:
            actor.due = when
            self.clock.at(when, lambda: self._turn(actor) if actor.due == when else None)

    def _turn(self, actor: "Actor") -> None:
        """A store's answer takes no time, so whoever has only waited for that goes on before all others."""
        for _ in range(_MOST_TURNS_IN_A_ROW):
            actor.due = NEVER
            self.probes.pop(actor, None)
            if actor.is_done or not actor.owner.may_run:
                return
            self.latest, self.has_answered = actor, False
            actor.owner.take_turn(actor)
            self.poll()
            if not self.has_answered or actor.due > self.clock.now:
                return

    def poll(self) -> None:
        """Only a turn, or the end of an instance, can make a descriptor ready."""
        for chore in self.chores[:]:
            chore()
        for actor, probe in self.probes.items():
            try:
                is_ready = probe()
            except (OSError, ValueError):  # closed meanwhile, which the actor will find out too
                is_ready = True
            if is_ready:
                actor.wake()


class Actor(ABC):
    running: ClassVar["Actor | None"] = None
    ident: int | None = None

    def __init__(self, scheduler: Scheduler, owner: Owner, body: Callable[[], object]) -> None:
        self.scheduler, self.owner = scheduler, owner
        self.due = NEVER
        self.is_done = False
        self.is_doomed = False
        """Its case is over, so each wait raises."""
        self.is_at_work = False
        """It is in agent code, and not in the midst of a switch."""
        self.is_on_real_time = False
        """For a moment, its waits are real ones."""
        self.holds_a_connection = False
        """It waits in C, perhaps with a mutex that other threads of its process want."""
        self._is_in_c = False
        self.joiners: list[Actor] = []
        self._body: Callable[[], object] | None = body
        self._halts = 0

    def wake(self) -> None:
        self.scheduler.wake(self, self.scheduler.clock.now)

    def suspend(self, seconds: float | None = None, probe: Probe | None = None) -> None:
        """It may be resumed earlier, and for no reason."""
        if not self.is_doomed:
            if not self._is_in_c and self.owner.has_news_for(self):
                self.wake()
            if seconds is not None:
                self.scheduler.wake(self, self.scheduler.clock.now + seconds)
            if probe:
                self.scheduler.probes[self] = probe
            self.is_at_work = False
            self._leave()
            self.is_at_work = True
        if self.is_doomed:
            self._halts += 1
            if self._halts > _HALTS:
                force_out(agent_frames(sys._getframe(1)))
            raise Halt(1)
        if not self._is_in_c:
            self.owner.has_resumed(self)

    @contextlib.contextmanager
    def in_c(self, *, holds_a_connection: bool = True) -> Iterator[None]:
        """As in a real process, the handler of a signal that comes meanwhile runs only afterwards."""
        self._is_in_c, self.holds_a_connection = True, holds_a_connection
        try:
            yield
        finally:
            self._is_in_c = self.holds_a_connection = False

    def wait_for(self, attempt: Callable[[], T], seconds: float | None = None, *, polls: bool = False) -> T:
        """Its first true result, or its last. With `polls`, it is also tried after each turn of another."""
        clock = self.scheduler.clock
        deadline = NEVER if seconds is None else clock.now + seconds
        self.scheduler.timers.note(seconds or 0)
        while not (result := attempt()) and clock.now + 1e-9 < deadline:
            self.suspend(None if seconds is None else deadline - clock.now, attempt if polls else None)
        return result

    def sleep(self, seconds: float) -> None:
        if seconds > 1e-9:
            self.wait_for(lambda: False, seconds)
        else:
            self.suspend(0)

    def enter(self) -> None:
        """Returns when it waits or has ended."""
        Actor.running = self
        try:
            self._enter()
        finally:
            Actor.running, self.is_at_work = None, False
        if self.is_done:
            for joiner in self.joiners:
                joiner.wake()

    def _live(self) -> None:
        body, self._body = self._body, None
        try:
            self.is_at_work = True
            if body and not self.is_doomed:
                run_agent_code(body)
        except BaseException:
            self.is_at_work = False
        self.is_at_work, self.is_done = False, True

    @abstractmethod
    def frame(self, interrupted: FrameType | None) -> FrameType | None:
        """Where it is, while a signal has interrupted the main thread in that frame."""

    def waiting_frame(self) -> FrameType | None:
        """Where it is, while it does not have the turn."""
        return self.frame(None)

    @abstractmethod
    def _enter(self) -> None: ...

    @abstractmethod
    def _leave(self) -> None: ...


def current_actor() -> Actor | None:
    """None on a thread of the harness, and wherever a wait has to be a real one."""
    actor = Actor.running
    return actor if actor and actor.ident == get_ident() and not actor.is_on_real_time else None


class MainActor(Actor):
    def __init__(self, scheduler: Scheduler, owner: Owner, body: Callable[[], object]) -> None:
        super().__init__(scheduler, owner, body)
        self.ident = get_ident()
        self._bottom = self._top = greenlet(self._live)
        """They differ while a library, such as SQLAlchemy, runs a greenlet of its own."""
        self._asyncio: _AsyncioState = None, None, (None, None)

    def frame(self, interrupted: FrameType | None) -> FrameType | None:
        return interrupted

    def waiting_frame(self) -> FrameType | None:
        return self._top.gr_frame

    def _enter(self) -> None:
        self._bottom.parent = getcurrent()
        outer = _swap_asyncio(self._asyncio)
        try:
            self._top.switch()
        finally:
            own = _swap_asyncio(outer)
            self._asyncio = (None, None, (None, None)) if self.is_done else own

    def _leave(self) -> None:
        self._top = getcurrent()
        assert self._bottom.parent is not None
        self._bottom.parent.switch()


_AsyncioState = tuple[Any, Any, Any]


def _swap_asyncio(state: _AsyncioState) -> _AsyncioState:
    """What asyncio keeps for each thread: the running loop, since Python 3.14 the running task, and two hooks."""
    loop, task, hooks = state
    old_loop, old_task, old_hooks = asyncio._get_running_loop(), None, sys.get_asyncgen_hooks()
    if sys.version_info >= (3, 14) and old_loop:
        old_task = asyncio.tasks._swap_current_task(old_loop, None)
    asyncio._set_running_loop(loop)
    if sys.version_info >= (3, 14) and task:
        asyncio.tasks._swap_current_task(loop, task)
    sys.set_asyncgen_hooks(*hooks)
    return old_loop, old_task, old_hooks


class _Abandoned(SystemExit):
    """Python makes it in the thread that it is thrown into, which is the only place to make that give up for good."""

    def __init__(self) -> None:
        if may_be_interrupted(frame := sys._getframe(1)):
            force_out(agent_frames(frame))


class ThreadActor(Actor):
    def __init__(
        self, scheduler: Scheduler, owner: Owner, body: Callable[[], object], thread: threading.Thread
    ) -> None:
        """Starts the thread, which then waits for its first turn. The caller has to be on real time."""
        super().__init__(scheduler, owner, body)
        self.thread = thread
        self._baton, self._back = allocate_lock(), allocate_lock()
        self._baton.acquire()
        self._back.acquire()
        private: Any = thread
        is_daemon, private._daemonic = thread.daemon, True  # one that is stuck must not keep the run from ending
        private.run = self._run
        try:
            _start(thread)
        finally:
            private._daemonic = is_daemon
        self.ident = thread.ident

    def frame(self, interrupted: FrameType | None) -> FrameType | None:
        return sys._current_frames().get(self.ident or 0)

    def _run(self) -> None:
        with contextlib.suppress(BaseException):
            self._baton.acquire()
            vars(self.thread).pop("run")
            self._live()
        self._back.release()

    def _enter(self) -> None:
        try:
            self._baton.release()
            self._back.acquire()
        except Halt:  # from the watchdog. An exception ends the thread as soon as it runs any Python.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident or 0), ctypes.py_object(_Abandoned))
            self.is_at_work, self.is_doomed, self.is_done = False, True, True
        if self.is_done:
            Actor.running = None
            _join(self.thread, _PATIENCE if self.is_doomed else None)

    def _leave(self) -> None:
        self._back.release()
        self._baton.acquire()
