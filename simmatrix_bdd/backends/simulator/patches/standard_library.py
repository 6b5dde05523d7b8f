"""The standard library as a process of its own would see it. Importing this module registers the substitutes."""

import _thread
import atexit
import logging
import logging.config
import os
import platform
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from ..processes.turn_state import TurnState, substitute, waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor

_REFUSED = {
    "socket.connect": "connects to {address}, which is outside the case",
    "socket.bind": "listens at {address}, which is no TCP port",
    "socket.sendto": "sends to {address}, which is outside the case",
    "subprocess.Popen": "starts another program",
    "os.system": "starts another program",
    "os.posix_spawn": "starts another program",
    "os.exec": "starts another program",
    "os.fork": "starts another program",
    "os.killpg": "signals another process",
    "ctypes.dlsym": "calls connect through ctypes, and so opens its sockets in C",
}

substitute(time, "monotonic")(lambda state, *_: state.clock.read())
substitute(time, "perf_counter")(lambda state, *_: state.clock.read())
substitute(time, "monotonic_ns")(lambda state, *_: int(state.clock.read() * 1e9))
substitute(time, "perf_counter_ns")(lambda state, *_: int(state.clock.read() * 1e9))
# dictConfig would silence the loggers of other instances and of earlier cases, which a process of its own never has.
substitute(logging.config, "_handle_existing_loggers")(lambda *_: None)
substitute(logging.config, "_clearExistingHandlers")(lambda *_: None)
substitute(signal, "set_wakeup_fd")(lambda *_, **__: -1)
substitute(signal, "sigwait")(lambda _, process, *__: process.refuse("blocks signals"))
# Clients name their platform to a server, and that module would start `uname` and `file` to find it out.
substitute(vars(platform)["_Processor"], "from_subprocess")(lambda *_: "")
substitute(platform, "_syscmd_file")(lambda *_: "")
substitute(os, "getpid")(lambda _, process, __: process.pid)
substitute(os, "_exit")(lambda _, process, __, status: process.exit(status))
substitute(os, "abort")(lambda _, process, __: process.exit(-signal.SIGABRT))
substitute(signal, "getsignal")(lambda _, process, __, number: process.handlers.get(number, signal.SIG_DFL))
substitute(signal, "raise_signal")(lambda _, process, __, number: os.kill(process.pid, number))
substitute(signal, "pthread_kill")(lambda _, process, __, thread, number: os.kill(process.pid, number))
substitute(signal, "pthread_sigmask")(lambda _, process, *__: process.refuse("blocks signals"))
substitute(signal, "alarm", (signal, "setitimer"))(lambda _, process, *__: process.refuse("sets an alarm"))
substitute(_thread, "interrupt_main")(lambda _, process, *__: process.exit(-signal.SIGINT))


@substitute(os, "urandom", (random, "_urandom"))
def _urandom(state: TurnState, process: VirtualProcess, original: Any, size: int) -> Any:
    # A library is imported once for a run, so what it draws must not shift what agents draw.
    return original(size) if state.importing_library() else state.draws.of("bytes", process.name).randbytes(size)


@substitute(random.Random, "seed")
def _seed(state: TurnState, process: VirtualProcess, original: Any, self: Any, a: Any = None, version: int = 2) -> None:
    original(self, os.urandom(16) if a is None else a, version)


@substitute(signal, "signal")
def _signal(state: TurnState, process: VirtualProcess, original: Any, number: int, handler: Any) -> Any:
    if threading.current_thread() is not threading.main_thread():
        raise ValueError("signal only works in main thread of the main interpreter")
    previous = signal.getsignal(number)
    process.handlers[number] = handler
    return previous


@waiting_substitute(signal, "pause")
def _pause(actor: Actor, process: VirtualProcess, original: Any) -> None:
    before = process.signals_handled
    actor.wait_for(lambda: process.signals_handled > before)


@substitute(os, "chdir")
def _chdir(state: TurnState, process: VirtualProcess, original: Any, path: Any) -> None:
    original(path)
    process.invocation.folder = os.getcwd()  # noqa: PTH109


def _set_variable(state: TurnState, process: VirtualProcess, original: Any, key: Any, value: Any = None) -> None:
    """`os.environ` calls this, to pass a change on to C."""
    changed = process.invocation.native_variables | {os.fsencode(key): None if value is None else os.fsencode(value)}
    state.variables.show(changed)
    process.invocation.native_variables = changed


substitute(os, "putenv")(_set_variable)
substitute(os, "unsetenv")(_set_variable)


@substitute(os, "kill")
def _kill(state: TurnState, process: VirtualProcess, original: Any, pid: int, number: int) -> None:
    if pid != process.pid:
        process.refuse("signals another process")
    if number:
        process.signal(number)


@substitute(atexit, "register")
def _register(
    state: TurnState, process: VirtualProcess, original: Any, func: Callable[..., object], /, *args: Any, **named: Any
) -> Any:
    if state.importing_library() or sys._getframe(2).f_globals.get("__name__") == "weakref":  # once for all
        return original(func, *args, **named)
    process.at_exit.append((func, args, named))
    return func


@substitute(atexit, "unregister")
def _unregister(state: TurnState, process: VirtualProcess, original: Any, func: Callable[..., object], /) -> None:
    process.at_exit[:] = [entry for entry in process.at_exit if entry[0] != func]


@substitute(logging.Logger, "addHandler")
def _add_handler(state: TurnState, process: VirtualProcess, original: Any, logger: logging.Logger, hdlr: Any) -> None:
    if hdlr not in logger.handlers and (logger is logging.root or not state.importing_library()):
        process.log_handlers.append((logger, hdlr))
    original(logger, hdlr)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in _REFUSED or not (state := TurnState.active) or not state.current:
        return
    if event == "ctypes.dlsym" and args[1] != "connect":
        return
    # Libraries look around while they are imported: urllib3 binds a socket, ctypes runs ldconfig.
    if event in ("socket.connect", "ctypes.dlsym") or not state.importing_library():
        address = args[1] if event.startswith("socket.") else None
        text = ":".join(map(str, address[:2])) if isinstance(address, tuple) else address
        state.current.refuse(_REFUSED[event].format(address=text))


sys.addaudithook(_audit)
