"""Holds what a real process would own, for one start of one instance."""

import itertools
import logging
import signal
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from ....errors import CannotTell
from ....history.output.capture import Output
from ....rule_chain import EffectKind, RuleChain
from ..native.variables import Overrides
from ..network.ports import Network
from ..scheduler.actors import Actor, Scheduler, current_actor
from ..scheduler.frames import Halt, Position
from .descriptors import Descriptors
from .own_settings import OwnSettings

_HARNESS = str(Path(__file__).parents[1])


@dataclass
class SharedByProcesses:
    """What the processes of a case have in common."""

    scheduler: Scheduler
    network: Network
    chain: RuleChain
    doubts: list[str]
    """The history's."""
    folder: Path
    lock_holders: dict[int, tuple[object, int]] = field(default_factory=dict)
    """For each descriptor that was locked: by whom, and its inode."""
    refusals: list[CannotTell] = field(default_factory=list)

    def give_up(self, message: str) -> None:
        """The case ends without a verdict, for the first reason that is given."""
        if not self.refusals:
            self.refusals.append(CannotTell(message))

    def refuse(self, who: str, action: str) -> None:
        self.give_up(f"{who} {action}. The in-process backend cannot run that faithfully: use @process")


@dataclass
class ProcessState:
    """How a process was started. It may change all of this."""

    environ: dict[bytes, bytes]
    folder: str
    argv: list[str]
    path: list[str]
    native_variables: Overrides = field(default_factory=dict)


class VirtualProcess(ABC):
    main: Actor

    def __init__(self, name: str, pid: int, invocation: ProcessState, output: Output, case: SharedByProcesses) -> None:
        self.name, self.pid, self.invocation, self.output, self.case = name, pid, invocation, output, case
        self.scheduler = case.scheduler
        self.identity = object()
        self.actors: list[Actor] = []
        self.names = itertools.count(1)
        """For its threads."""
        self.loops: list[Any] = []
        self.loop_policy: object = None
        self.modules: dict[str, ModuleType | None] = {}
        self.main_module: ModuleType | None = None
        self.log_handlers: list[tuple[logging.Logger, logging.Handler]] = []
        self.log_level = logging.WARNING
        self.settings = OwnSettings()
        self.streams: tuple[Any, Any] | None = None
        """Its `sys.stdout` and `sys.stderr`, which it may replace."""
        self.descriptors = Descriptors()
        self.recursion_limit = 0
        self.handlers: dict[int, Any] = {}
        self.signals_handled = 0
        self.at_exit: list[tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]] = []
        self.connections: WeakKeyDictionary[Any, Callable[[Any], object]] = WeakKeyDictionary()
        """To databases, each with what closes it. They end with the process, or when the agent lets go of them."""
        self.libpq_sockets: set[int] = set()
        """By inode."""
        self.paused = False
        self.is_leaving = False
        """Its main thread has ended."""
        self.ending: int | None = None
        """The status that it will have once its turn is over."""
        self.status: int | None = None
        self.latest: Actor | None = None
        """The thread that had its last turn."""
        self.publishing_at: Position | None = None
        """While a message leaves: where its code published that."""
        self.debugger: Any = None
        self.has_crashed = False
        """The harness ended it between two effects."""
        self._pending_signals: list[int] = []

    @abstractmethod
    def take_turn(self, actor: Actor) -> None: ...

    @abstractmethod
    def end(self, status: int) -> None: ...

    @abstractmethod
    def connect_to_broker(self, protocol: Any, post: Callable[..., None]) -> Any:
        """A transport. `post` has the protocol's methods called."""

    @property
    def is_over(self) -> bool:
        return self.ending is not None or self.status is not None

    @property
    def may_run(self) -> bool:
        return self.status is None and not self.paused

    def signal(self, number: int) -> None:
        handler = self.handlers.get(number, signal.SIG_DFL)
        if callable(handler):
            self._pending_signals.append(number)
            if current_actor() is self.main:
                self.has_resumed(self.main)
            else:
                self.main.wake()
        elif handler == signal.SIG_DFL:
            self._die(-number)

    def has_news_for(self, actor: Actor) -> bool:
        return bool(self._pending_signals) and actor is self.main

    def has_resumed(self, actor: Actor) -> None:
        while self.has_news_for(actor):
            number = self._pending_signals.pop(0)
            self.signals_handled += 1
            if callable(handler := self.handlers.get(number)):
                handler(number, None)

    def have_effect(
        self, kind: EffectKind, subject: str = "", action: Callable[[], None] = lambda: None, written: str = ""
    ) -> None:
        """Do `action`, unless the harness has it crash before. It may also crash right after."""
        chain = self.case.chain
        if self.is_over:
            return
        if chain.allows(self.name, kind, subject, written):
            action()
        if self.name in chain.crashed:
            self.crash()
        if not subject:  # a transport says so itself, when all has left that was written at once
            chain.after_effect(self.name)

    def crash(self) -> None:
        self.has_crashed = True
        self._die(-signal.SIGKILL)

    def _die(self, status: int) -> None:
        if (actor := current_actor()) and actor.owner is self:
            self.exit(status)
        self.end(status)

    def write(self, data: bytes) -> None:
        self.collect_output()
        if self.status is None:
            self.output.write(data)

    def collect_output(self) -> None:
        for data in self.descriptors.written():
            if self.status is None:
                self.output.write(data)

    def print_error(self, error: BaseException) -> None:
        """As Python would, without the frames that a process of its own would not have."""
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [f for f in report.stack if not f.filename.startswith((_HARNESS, "<frozen "))]
        self.write("".join(report.format()).encode(errors="backslashreplace"))

    def exit(self, status: int) -> NoReturn:
        """At once, as `os._exit` does. The actor gets no further turn, so no `finally` of its runs."""
        if self.ending is None:
            self.ending = status
        if actor := current_actor():
            actor.wait_for(lambda: False)
        raise Halt(status)

    def refuse(self, action: str) -> NoReturn:
        self.refuse_later(action)
        self.exit(1)

    def refuse_later(self, action: str) -> None:
        """For where it cannot be stopped at once. It ends with its turn, and has no effects until then."""
        if self.status is None:
            self.case.refuse(self.name, action)
        if self.ending is None:
            self.ending = 1

    def give_up(self, message: str) -> NoReturn:
        """Ends the case without a verdict."""
        if self.status is None:
            self.case.give_up(message)
        self.exit(1)
