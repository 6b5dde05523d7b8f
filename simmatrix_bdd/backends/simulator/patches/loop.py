"""The event loop of every instance: asyncio's own, except that it waits on virtual time.

Importing this module makes it the one that `asyncio.run`, `new_event_loop` and uvloop make.
"""

import asyncio
import contextlib
import contextvars
import selectors
import socket
import threading
from asyncio import selector_events, unix_events
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any, NoReturn

from ..causes.work import Task
from ..network.transport import BrokerTransport
from ..processes.turn_state import SUBSTITUTES, current_process
from ..scheduler.actors import Actor, current_actor
from ..scheduler.frames import Halt, force_out
from .exit_polls import ExitPoll
from .shared_workers import SHARED_WORKER

_CLOSINGS = 10  # a `finally` that awaits has to be closed again
_LONGEST_RUN, _BREATH = 1000, 0.001
_select = selectors.PollSelector.select


class _Selector(selectors.PollSelector):
    def __init__(self) -> None:
        super().__init__()
        self.idle: Actor | None = None
        self._run = 0

    def select(self, timeout: float | None = None) -> Any:
        """A loop that is never idle lets the others run now and then, since it may be waiting for one of them."""
        if timeout == 0 or self._events():
            self._run += 1
            if self._run < _LONGEST_RUN:
                return self._events()
            timeout = _BREATH
        self._run, self.idle = 0, current_actor()
        if self.idle is None:
            raise Halt(1)
        try:
            self.idle.suspend(timeout, self._events if self._fd_to_key else None)  # type: ignore[attr-defined]
        finally:
            self.idle = None
        return self._events()

    def _events(self) -> Any:
        return _select(self, 0) if self._fd_to_key else []  # type: ignore[attr-defined]


class AgentLoop(selector_events.BaseSelectorEventLoop):
    def __init__(self, selector: object = None) -> None:
        process = current_process()
        assert process
        self._process, self._clock, self._waiter = process, process.scheduler.clock, _Selector()
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._context, self._exit_poll = contextvars.Context(), ExitPoll(self)
        super().__init__(self._waiter)
        self._clock_resolution = 1e-7
        process.loops.append(self)

    def __del__(self) -> None:
        """It holds nothing that an agent could forget to close."""

    def time(self) -> float:
        return self._clock.now

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        self._process.scheduler.timers.note(when - self._clock.now)
        timer = super().call_at(when, callback, *args, context=context)
        self._exit_poll.may_put_off(timer)
        return timer

    def note_turn(self, actor: Actor) -> None:
        """Of any thread of its process."""
        if self._exit_poll.note_turn() and self._waiter.idle is not actor:
            self._write_to_self()

    def _make_self_pipe(self) -> None:
        """Waking its actor takes no pipe."""

    _close_self_pipe = _make_self_pipe

    def _write_to_self(self) -> None:
        if self._waiter.idle:
            self._waiter.idle.wake()

    def run_forever(self) -> None:
        if self._process.is_over:
            raise Halt(1)
        super().run_forever()

    def post(self, callback: Callable[..., object], *args: Any) -> None:
        if self._process.status is None and not self.is_closed():
            super().call_soon_threadsafe(callback, *args, context=self._context)

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        process = current_process()
        if process and process is not self._process and not process.is_over:
            process.refuse(SHARED_WORKER)
        return super().call_soon_threadsafe(callback, *args, context=context)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        if self.get_task_factory() or self.is_closed():
            task: asyncio.Task[Any] = super().create_task(coro, **options)
        else:
            task = Task(coro, loop=self, **options)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if not self._process.is_over:
            super().call_exception_handler(context)

    def add_signal_handler(self, sig: int, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("set_wakeup_fd only works in main thread of the main interpreter")
        context = contextvars.copy_context()
        self._process.handlers[sig] = lambda *_: self.call_soon_threadsafe(callback, *args, context=context)

    def remove_signal_handler(self, sig: int) -> bool:
        return self._process.handlers.pop(sig, None) is not None

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        return socket.getaddrinfo(host, port, **options)

    async def create_connection(self, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        """The way to the broker is a short one, on which each message keeps its cause."""
        if host and self._process.case.network.is_broker(self._process.name, host, port):
            protocol = protocol_factory()
            return self._process.connect_to_broker(protocol, self.post), protocol
        return await super().create_connection(protocol_factory, host, port, **options)

    async def start_tls(self, transport: Any, protocol: Any, *args: Any, **options: Any) -> Any:
        """The short way to the broker has nothing to encrypt."""
        if isinstance(transport, BrokerTransport):
            transport.set_protocol(protocol)
            return transport
        return await super().start_tls(transport, protocol, *args, **options)

    def _other_sockets(self, *args: Any, **options: Any) -> NoReturn:
        self._process.refuse("uses a pipe or a Unix socket")

    def _child_processes(self, *args: Any, **options: Any) -> NoReturn:
        self._process.refuse("starts another program")

    create_unix_server = create_unix_connection = connect_read_pipe = connect_write_pipe = _other_sockets
    subprocess_exec = subprocess_shell = _child_processes

    def unwind(self) -> None:
        """Close every task's coroutine, and those of the tasks that are started meanwhile."""
        with self._as_running():
            while self._tasks:
                for task in list(self._tasks):
                    del self._tasks[task]
                    if task.done() and not task.cancelled():
                        task.exception()
                    _close(task.get_coro())

    def let_go(self) -> None:
        """Its sockets close now, as a dead process's do. A transport that outlived the case would warn the caller."""
        for transport in list(self._transports.values()):  # type: ignore[attr-defined]
            if transport._sock is not None:
                transport._sock.close()
                transport._sock = None
        self.set_exception_handler(None)
        self._thread_id = None  # if its thread was forced out, it still counts as running
        self.close()

    @contextlib.contextmanager
    def _as_running(self) -> Iterator[None]:
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(None)


def _close(coroutine: Any) -> None:
    for attempt in range(_CLOSINGS + 1):
        if attempt == _CLOSINGS and (frame := getattr(coroutine, "cr_frame", None)):
            force_out([frame])
        with contextlib.suppress(BaseException):
            coroutine.close()
            return


def _new_loop(policy: object) -> asyncio.AbstractEventLoop:
    return AgentLoop() if current_actor() else unix_events._UnixSelectorEventLoop()


SUBSTITUTES.append((unix_events._UnixDefaultEventLoopPolicy, "_loop_factory", _new_loop))
SUBSTITUTES.extend((asyncio, name, AgentLoop) for name in ("SelectorEventLoop", "EventLoop") if hasattr(asyncio, name))
if find_spec("uvloop"):
    import uvloop

    SUBSTITUTES.append((uvloop, "Loop", AgentLoop))
