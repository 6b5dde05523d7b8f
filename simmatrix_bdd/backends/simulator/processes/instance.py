"""An instance's turns on the shared interpreter, from its entry point to what is left of it after the case."""

import asyncio
import contextlib
import errno
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ....bus.nats.memory.brokers import Brokers
from ....history.output.capture import Output
from ..network.transport import BrokerTransport
from ..patches.files import release_locks
from ..patches.threads import wait_for_threads
from ..scheduler.actors import Actor, MainActor
from .isolation import Isolation
from .streams import STDERR, STDOUT
from .virtual_process import ProcessState, SharedByProcesses, VirtualProcess


@dataclass
class Surroundings:
    case: SharedByProcesses
    brokers: Brokers
    isolation: Isolation


class Instance(VirtualProcess):
    def __init__(
        self,
        name: str,
        pid: int,
        invocation: ProcessState,
        output: Output,
        around: Surroundings,
        program: Callable[[VirtualProcess], object],
    ) -> None:
        super().__init__(name, pid, invocation, output, around.case)
        self.turns = 0
        self._around = around
        self._transports: list[BrokerTransport] = []
        self._has_turn = False
        self.main = self.start_actor(partial(self._live, program))

    def start_actor(self, body: Callable[[], object]) -> Actor:
        self.actors.append(MainActor(self.scheduler, self, body))
        self.actors[-1].wake()
        return self.actors[-1]

    def take_turn(self, actor: Actor) -> None:
        self._has_turn, self.latest = True, actor
        self._around.isolation.run(self, actor)
        self._has_turn = False
        self.turns += 1
        if self.ending is not None:
            self.end(self.ending)

    def _live(self, program: Callable[[VirtualProcess], object]) -> None:
        try:
            status = self._status_of(partial(program, self))
            self.is_leaving = True
            self._status_of(partial(wait_for_threads, self))
            while self.at_exit and not self.is_over:
                function, args, options = self.at_exit.pop()
                self._status_of(partial(function, *args, **options))
            for stream in () if self.is_over else (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
        except BaseException:  # even what it raised could not be printed
            status = 1
        if self.ending is None:
            self.ending = status

    def _status_of(self, action: Callable[[], object]) -> int:
        try:
            if not self.is_over:
                action()
        except SystemExit as error:
            if isinstance(error.code, int | None):
                return error.code or 0
            self.write(f"{error.code}\n".encode(errors="backslashreplace"))
            return 1
        except BaseException as error:
            if not self.is_over:
                self.print_error(error)
            return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
        return 0

    def connect_to_broker(self, protocol: asyncio.Protocol, post: Callable[..., None]) -> BrokerTransport:
        brokers = self._around.brokers
        if self.name in brokers.away_for:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connect call failed")
        self._transports.append(BrokerTransport(self, post, brokers, self.case.network.hosts[self.name], protocol))
        return self._transports[-1]

    def resume(self) -> None:
        self.paused = False
        for actor in self.actors:
            actor.wake()

    def end(self, status: int) -> None:
        if self._has_turn:
            self.ending = status
        elif self.status is None:
            self.status = status
            self.scheduler.poll()  # a bridge still carries what was written to it
            for transport in () if self.has_crashed else self._transports:
                transport.hang_up()
            self._close_connections()
            release_locks(self)
            self.case.network.hang_up(self.name)
            self.scheduler.poll()

    def _close_connections(self) -> None:
        still_open = list(self.connections.items())  # the collector may take any that is not held
        self.connections.clear()
        for connection, close in reversed(still_open):
            with contextlib.suppress(Exception):
                close(connection)

    def unwind(self) -> None:
        """Once the case is over, so that no `finally` of its runs during a later one."""
        for actor in [*filter(lambda each: each.holds_a_connection, self.actors), *reversed(self.actors)]:
            actor.is_doomed = True
            self._finish(actor)
        closers = [handler.close for _, handler in self.log_handlers]
        self.tidy(*(loop.unwind for loop in self.loops), self._close, *closers, self._let_go)
        self.settings.clear()

    def tidy(self, *actions: Callable[[], object]) -> None:
        """Run things that may run code of this dead instance. Nothing that it does counts, or stops the next."""
        left, watchdog = list(actions), self._around.isolation.watchdog

        def body() -> None:
            actor.is_doomed = True
            while left and not watchdog.is_overdue:
                watchdog.hurry()
                left.pop(0)()

        while before := len(left):
            actor = MainActor(self.scheduler, self, body)
            self._finish(actor)
            if len(left) == before:  # it was halted before it began
                del left[0]

    def _finish(self, actor: Actor) -> None:
        if not actor.is_done:
            self._around.isolation.watchdog.hurry()
            self._around.isolation.run(self, actor)

    def _close(self) -> None:
        for transport in self._transports:
            transport.close()
        self._close_connections()
        for loop in self.loops:
            loop.let_go()

    def _let_go(self) -> None:
        """Drop all that refers to the agent's objects, while their `__del__` can still be watched."""
        for logger, handler in self.log_handlers:
            logger.removeHandler(handler)
        for name in self.modules:
            sys.modules.pop(name, None)
        self.streams = self.main_module = self.latest = self.publishing_at = None
        sys.stdout, sys.stderr = STDOUT, STDERR
        asyncio.events._event_loop_policy = None  # type: ignore[attr-defined]
        for held in (self._transports, self.log_handlers, self.handlers, self.at_exit, self.modules, self.loops):
            held.clear()
        self.actors.clear()
