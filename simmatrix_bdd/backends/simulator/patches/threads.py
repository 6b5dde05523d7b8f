"""An instance's own threads, under the scheduler. Importing this module registers the substitutes."""

import _thread
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures import thread as pools
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Any

from ..causes.work import WORK, Work
from ..processes.turn_state import SUBSTITUTES, TurnState, on_real_time, substitute, waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor, ThreadActor, current_actor
from .locks import Lock

_OWNER = "_simmatrix_owner"

SUBSTITUTES.append((threading, "Lock", Lock))
SUBSTITUTES.append((threading, "_allocate_lock", Lock))  # what a Condition waits on
SUBSTITUTES.append((threading, "_CRLock", None))  # so RLock is the one in Python, which is built on Lock
SUBSTITUTES.append((queue, "SimpleQueue", queue._PySimpleQueue))  # type: ignore[attr-defined]
SUBSTITUTES.append((threading, "excepthook", threading.__excepthook__))

substitute(threading, "_newname")(lambda _, process, __, template: template % next(process.names))
substitute(ThreadPoolExecutor, "_counter")(lambda _, process, __: next(process.names))
substitute(ProcessPoolExecutor, "submit")(lambda _, process, *__, **___: process.refuse("uses a process pool"))
substitute(BaseProcess, "start")(lambda _, process, *__: process.refuse("starts another program"))


@waiting_substitute(time, "sleep")
def _sleep(actor: Actor, process: VirtualProcess, original: Any, seconds: float) -> None:
    if seconds < 0:
        original(seconds)
    actor.sleep(seconds)


@substitute(threading.Thread, "start")
def _start(state: TurnState, process: VirtualProcess, original: Any, thread: threading.Thread) -> None:
    if not current_actor() or thread.ident is not None:
        original(thread)
        return
    if process.is_over:
        process.exit(1)
    if library := state.importing_library():
        process.refuse(f"imports {library}, which starts one thread for all instances, unless it is in pythonpath")
    with on_real_time():
        actor = ThreadActor(process.scheduler, process, partial(_run, process, thread, thread.run), thread)
    process.actors.append(actor)
    actor.wake()


def _run(process: VirtualProcess, thread: threading.Thread, run: Callable[[], object]) -> None:
    try:
        run()
    except BaseException:
        if not process.is_over:
            threading.excepthook(threading.ExceptHookArgs([*sys.exc_info(), thread]))


@substitute(_thread, "start_new_thread")
def _start_bare(
    state: TurnState, process: VirtualProcess, original: Any, function: Any, args: Any, kwargs: Any = None
) -> int | None:
    thread = threading.Thread(target=function, args=args, kwargs=kwargs, daemon=True)
    thread.start()
    return thread.ident


@waiting_substitute(threading.Thread, "join")
def _join(
    actor: Actor, process: VirtualProcess, original: Any, thread: threading.Thread, timeout: float | None = None
) -> None:
    if thread is threading.main_thread() and actor is not process.main:
        actor.wait_for(lambda: process.is_leaving, timeout, polls=True)
    elif (other := _actors_by_thread(process).get(thread)) and other is not actor:
        _wait_for_end(actor, other, timeout)
    else:
        original(thread, timeout)


def _wait_for_end(actor: Actor, other: Actor, seconds: float | None = None) -> None:
    other.joiners.append(actor)
    actor.wait_for(lambda: other.is_done, seconds)


@substitute(threading, "enumerate")
def _enumerate(state: TurnState, process: VirtualProcess, original: Any) -> list[threading.Thread]:
    return [threading.main_thread(), *_actors_by_thread(process)]


substitute(threading, "active_count")(lambda *_: len(threading.enumerate()))


def _actors_by_thread(process: VirtualProcess) -> dict[threading.Thread, ThreadActor]:
    return {actor.thread: actor for actor in process.actors if isinstance(actor, ThreadActor) and not actor.is_done}


@substitute(ThreadPoolExecutor, "submit")
def _submit(
    state: TurnState, process: VirtualProcess, original: Any, pool: Any, job: Any, /, *args: Any, **options: Any
) -> Any:
    """The job works on the same delivery as whoever submits it."""
    if vars(pool).setdefault(_OWNER, process.identity) is not process.identity:
        process.refuse("uses a thread pool that a library keeps for all instances, unless it is in pythonpath")
    return original(pool, _do_job, WORK.get(), partial(job, *args, **options))


def _do_job(work: Work, job: Callable[[], object]) -> object:
    WORK.set(work)
    return job()


class _Retirement:
    """The last job of a pool's thread."""

    def __init__(self, retired: list[Actor]) -> None:
        self._retired = retired

    def run(self, *_: object) -> None:
        if actor := current_actor():
            self._retired.append(actor)
            actor.wait_for(lambda: False)


def wait_for_threads(process: VirtualProcess) -> None:
    """As Python does before it exits: for the jobs of thread pools, and for every other thread but daemons."""
    retired: list[Actor] = []
    for thread in _actors_by_thread(process):
        if jobs := pools._threads_queues.get(thread):
            jobs.put(_Retirement(retired))

    def are_done() -> bool:
        return all(thread.daemon or actor in retired for thread, actor in _actors_by_thread(process).items())

    process.main.wait_for(are_done, polls=True)
