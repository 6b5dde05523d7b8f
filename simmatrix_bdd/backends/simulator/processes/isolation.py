"""Makes one interpreter look like a process of its own to whichever instance has the turn.

It is in place only while virtual time passes: between two steps the interpreter is untouched.
"""

import asyncio
import contextlib
import gc
import logging
import os
import random
import sys
from collections.abc import Iterator
from typing import Any

import time_machine

from ...background import await_background_work
from ..causes import nats_client, queues  # noqa: F401
from ..drivers import sqlite  # noqa: F401
from ..native.guard import GUARD
from ..patches import ca_bundles, polling, shared_workers, sockets, standard_library, threads, tls  # noqa: F401
from ..patches.early_names import EARLY_NAMES
from ..patches.global_state import own_library_globals
from ..patches.thread_data import MAIN_THREAD_DATA
from ..scheduler.actors import Actor
from ..scheduler.clock import EPOCH
from .streams import STDERR, STDOUT
from .turn_state import SUBSTITUTES, TurnState
from .virtual_process import SharedByProcesses, VirtualProcess
from .watchdog import Watchdog


class Isolation:
    def __init__(self, state: TurnState, case: SharedByProcesses, timeout: float) -> None:
        self.watchdog = Watchdog(state, timeout)
        state.hold_watchdog = self.watchdog.held
        self._state, self._main = state, sys.modules["__main__"]
        self._case = case
        self._folder: str | None = None
        """The working directory, once a process has had its turn."""
        self._random_state = state.draws.of("the random module").getstate()

    @contextlib.contextmanager
    def set(self) -> Iterator[None]:
        """Put the substitutes in place, and the watchdog that ends an agent that hangs or spins."""
        await_background_work()
        MAIN_THREAD_DATA.refresh()
        environ: Any = os.environ
        state, root, modules = self._state, logging.root, self._state.modules
        swaps: list[tuple[Any, str, Any]] = [
            *SUBSTITUTES,
            *EARLY_NAMES.swaps(),
            (sys, "argv", sys.argv),
            (sys, "path", sys.path),
            (asyncio.events, "_event_loop_policy", None),
            (sys, "meta_path", [modules, *sys.meta_path]),
            (sys, "excepthook", sys.excepthook),
            (environ, "_data", environ._data),
            (root, "handlers", []),
        ]
        owners, names, substitutes = zip(*swaps, strict=True)
        originals = list(map(getattr, owners, names))
        level, folder, chance = root.level, os.getcwd(), random.getstate()  # noqa: PTH109
        travel = time_machine.travel(EPOCH, tick=False)
        with GUARD.guarding(modules, self._case), self.watchdog.watching():
            hidden = {name: sys.modules.pop(name) for name in modules.imported_outside() if name in sys.modules}
            try:
                travel.start().time_ns = state.clock.wall_ns  # type: ignore[method-assign]
                list(map(setattr, owners, names, substitutes))
                self._folder = folder
                random.setstate(self._random_state)
                modules.on_import = self._imported
                TurnState.active = state
                yield
            finally:
                TurnState.active = None
                list(map(setattr, owners, names, originals))
                state.variables.show({})
                travel.stop()
                self._random_state = random.getstate()
                random.setstate(chance)
                if self._folder != folder:
                    os.chdir(folder)
                sys.modules.update(hidden)
                if root.level != level:
                    root.setLevel(level)

    def _imported(self, name: str) -> None:
        if self._state.current:
            self._state.current.modules[name] = None

    def run(self, process: VirtualProcess, actor: Actor) -> None:
        """Every piece of agent code is run through here. What it raises goes no further: it ends that process."""
        tracer, limit = sys.gettrace(), sys.getrecursionlimit()
        self._enter(process)
        try:
            sys.setrecursionlimit(max(process.recursion_limit, limit))
            gc.enable()
            self.watchdog.check(process)
            for loop in process.loops:
                loop.note_turn(actor)
            if process.debugger and not process.is_over:
                process.debugger.follow()
            actor.enter()
        except BaseException:
            if process.ending is None:
                process.ending = 1
        finally:
            gc.disable()
            if sys.gettrace() is not tracer:
                sys.settrace(tracer)
            process.recursion_limit = sys.getrecursionlimit()
            sys.setrecursionlimit(limit)
            self._leave(process)

    def _enter(self, process: VirtualProcess) -> None:
        """Give the interpreter what a process owns: its environment, streams, modules, log handlers and so on."""
        invocation = process.invocation
        os.environ._data = invocation.environ  # type: ignore[attr-defined]
        self._state.variables.show(invocation.native_variables)
        GUARD.cover_new_libraries()
        sys.argv, sys.path = invocation.argv, invocation.path
        asyncio.events._event_loop_policy = process.loop_policy  # type: ignore[attr-defined]
        if self._folder != invocation.folder:
            os.chdir(invocation.folder)
        if process.main_module:
            sys.modules["__main__"] = process.main_module
        sys.stdout, sys.stderr = process.streams or (STDOUT, STDERR)
        sys.modules.update({name: module for name, module in process.modules.items() if module})
        for logger, handler in process.log_handlers:
            logger.handlers.append(handler)
        if logging.root.level != process.log_level:
            logging.root.setLevel(process.log_level)
        process.settings.swap()
        own_library_globals(process, has_used_them=False)
        self._state.current = process

    def _leave(self, process: VirtualProcess) -> None:
        self._state.current = None
        own_library_globals(process, has_used_them=True)
        MAIN_THREAD_DATA.claim_changes(process)
        process.settings.swap()
        invocation = process.invocation
        invocation.argv, invocation.path, self._folder = sys.argv, sys.path, invocation.folder
        process.loop_policy = asyncio.events._event_loop_policy  # type: ignore[attr-defined]
        sys.modules["__main__"] = self._main
        process.streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = STDOUT, STDERR
        process.collect_output()
        process.modules = {name: sys.modules.pop(name, None) for name in process.modules}
        process.log_level = logging.root.level
        if process.log_handlers:
            process.log_handlers = [pair for pair in process.log_handlers if pair[1] in pair[0].handlers]
            for logger, handler in process.log_handlers:
                logger.handlers.remove(handler)
