"""The workers of a run: handing out chunks, pacing starts, and replacing a worker that died."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from multiprocessing.connection import Connection, wait

from ...backends.cleanup import dead_runs, remove_run, uninterrupted
from ...backends.real.warm.starts import is_switched_on
from ...errors import CannotTell
from ...report.results import Result, Starved, went_wrong
from ..load_retries import first_attempt, was_starved, with_first_attempt
from ..plan import Backlog, Plan
from ..settings import Jobs
from .admission import Admission, Phase
from .chunks import Chunk
from .gauge import Gauge, Strain
from .nursery import Nursery
from .outcomes import results_of
from .warm_folder import WarmFolder
from .worker_process import WorkerProcess, nursery_for

_LOOK_AGAIN = 0.05
_PATIENCE_FOR_CALM = 30.0
"""In all, for the scenarios that run again."""


class WorkerPool:
    def __init__(self, plan: Plan, jobs: Jobs, warm: WarmFolder) -> None:
        self._plan, self._jobs, self._warm = plan, jobs, warm
        self._workers: dict[object, WorkerProcess] = {}
        self.problems: list[str] = []
        self.versions: dict[str, str] = {}
        self._admission = Admission()
        self._undo = ExitStack()
        self._gauge: Gauge | None = None
        self._starved: dict[int, Starved] = {}
        self._is_second_round = False
        self._patience = _PATIENCE_FOR_CALM

    @cached_property
    def _nursery(self) -> Nursery | None:
        if self._jobs == 1 or not is_switched_on():
            return None
        return self._undo.enter_context(closing(nursery_for(self._plan.settings)))

    @property
    def undecided(self) -> int:
        """How many went red on a starved machine, and have not run again."""
        return len(self._starved)

    def run(self, positions: Iterable[int]) -> Generator[list[Result], None, None]:
        """The lines of each position as it ends; none for a row that the tags pass over."""
        try:
            backlog = Backlog(self._plan, positions)
            while backlog.has(1):
                yield from self._work_off(backlog)
                yield from self._run_the_starved_again()
                backlog.is_held_back = False
        finally:
            with uninterrupted(), self._undo:
                for worker in self._workers.values():
                    worker.dismiss()
                while self._workers:
                    self._workers.popitem()[1].close()

    def _run_the_starved_again(self) -> Iterator[list[Result]]:
        if self._starved:
            print(f"Running {len(self._starved):,} again alone, which went red on a starved machine.", flush=True)
            jobs, self._jobs, self._is_second_round = self._jobs, 1, True
            yield from self._work_off(Backlog(self._plan, sorted(self._starved)))
            self._jobs, self._is_second_round, self._starved = jobs, False, {}

    def _work_off(self, backlog: Backlog) -> Iterator[list[Result]]:
        self._dispatch(backlog)
        while self._workers:
            channels: list[Connection] = [worker.channel for worker in self._workers.values()]
            for channel in wait(channels, _LOOK_AGAIN if self._gauge else 1):
                yield from self._receive(self._workers[channel], backlog)
            if self._plan.settings.stop and self._starved and not self._is_second_round:
                backlog.is_held_back = True  # their second run decides whether there is more to do
            self._dispatch(backlog)

    def _dispatch(self, backlog: Backlog) -> None:
        """Those that are in the middle of a scenario go first, then those that exist, then new ones."""
        held = [worker for worker in self._workers.values() if worker.wants]
        for worker in sorted(held, key=lambda worker: (worker.wants == "idle", worker.held_since)):
            if worker.wants == "idle" and not backlog.has(1):
                worker.give(None)
            elif not self._has_room():
                return
            elif worker.wants == "idle":
                worker.give(backlog.take(worker.next_size()))
            else:
                self._let_start(worker)
        while self._may_grow() and backlog.has(1 + sum(not each.ready for each in self._workers.values())):
            if not self._has_room():
                return
            worker = WorkerProcess(self._plan.settings, self._nursery)
            self._workers[worker.channel] = worker

    def _may_grow(self) -> bool:
        wanted = len(self._workers) + 1
        return self._admission.can_keep(wanted) if self._jobs == "auto" else wanted <= self._jobs

    def _has_room(self) -> bool:
        """Whoever is told so takes it."""
        if self._jobs != "auto":
            return True
        if has_room := self._admission.admits((worker.phase for worker in self._workers.values()), self._gauge):
            self._admission.note_admitted()
        return has_room

    def _let_start(self, worker: WorkerProcess) -> None:
        if not self._gauge:
            self._gauge = self._undo.enter_context(closing(Gauge()))
        while self._is_second_round and self._patience > 0 and self._gauge.lately(1).is_starving:
            self._patience -= _LOOK_AGAIN
            time.sleep(_LOOK_AGAIN)
        worker.let_start(self._warm.path)

    def _receive(self, worker: WorkerProcess, backlog: Backlog) -> Iterator[list[Result]]:
        try:
            kind, content = worker.channel.recv()
        except (EOFError, OSError):
            yield from self._replace_dead(worker, backlog)
            return
        if kind == "starting" and worker.phase is Phase.COMPUTING:  # it was admitted with its chunk
            self._let_start(worker)
        elif kind in ("idle", "starting"):
            worker.hold(kind)
        elif kind == "up":
            worker.note_fleet_up()
        elif kind == "started":
            worker.running, worker.real_time = content, []
        elif kind == "results" and worker.chunk:
            worker.running = None
            worker.chunk.places.pop(content[0], None)
            yield from self._counting(worker, *content)
        elif kind == "versions":
            self.versions |= content
        elif kind == "problem":
            self.problems.append(f"{content}\nThe worker: {worker.output()}")
        elif kind == "fatal":
            raise CannotTell(f"{content.rstrip()}\nThe worker stopped. {worker.output()}")
        elif kind == "done":
            worker.await_exit()
            self._workers.pop(worker.channel).close()

    def _counting(self, worker: WorkerProcess, position: int, results: list[Result]) -> Iterator[list[Result]]:
        """These results, unless they are red ones from a starved machine."""
        spans, worker.real_time = worker.real_time, []
        is_red = any(map(went_wrong, results))
        strain = self._gauge.worst_second(spans) if self._gauge and is_red else Strain()
        if self._is_second_round:
            yield with_first_attempt(results, self._starved.pop(position), strain)
        elif is_red and was_starved(results, strain):
            self._starved[position] = first_attempt(results, strain)
        else:
            yield results

    def _replace_dead(self, worker: WorkerProcess, backlog: Backlog) -> Iterator[list[Result]]:
        """The case that it was running, or else its next one, is an error. Others take over the rest of its chunk."""
        worker.dismiss()
        why = f"The worker process {worker.ending()}. {worker.output()}"
        self._workers.pop(worker.channel).close()
        for folder in dead_runs():
            with suppress(CannotTell):
                remove_run(folder)
        if not worker.ready:
            raise CannotTell(f"behave could not start. {why}")
        if worker.chunk and (places := worker.chunk.places):
            position = worker.running if worker.running in places else min(places)
            assert position is not None
            lost = Chunk(worker.chunk.file, {position: places.pop(position)})
            backlog.put_back(places)
            _, scenarios = self._plan.loader.load(lost)
            yield results_of(self._plan.settings, self._plan.loader, lost, position, scenarios[position], 0, why)
        else:
            self.problems.append(f"Outside of any scenario: {why}")
