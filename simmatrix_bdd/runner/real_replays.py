"""A second opinion on what failed in-process: the same case, or the same point of a claim, on real brokers."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from ..backends.process.server import find_server
from ..contract import Contract
from ..errors import CannotTell
from ..faults.base import Fault
from ..report.findings import Findings
from ..report.results import REPEATS, Result, arranged_as, as_line, case_of
from ..scenario.case import Case
from ..scenario.events import Chaos, Event
from .plan import Backlog, Plan
from .workers.pool import WorkerPool
from .workers.warm_folder import WarmFolder
from .workers.worker_process import WorkerProcess

_MOST_REPLAYED = 2
_SECONDS_IN_ALL, _SECONDS_AN_EVENT = 40.0, 2.0
_LONGEST_WAIT = 5.0


def replay_on_real_brokers(plan: Plan, findings: Findings, warm: WarmFolder) -> None:
    """Adds to the repeats. Whatever keeps real brokers from playing a case only means that they say nothing."""
    chosen = dict(list(_playable(plan.contract, findings))[:_MOST_REPLAYED])
    if not chosen or plan.contract.obstacle("process") or not plan.contract.has_flow:  # observing takes too long
        return
    with suppress(CannotTell):
        find_server()
        claims = [claim for result, _ in chosen.values() if (claim := result.get("values", {}).get("claim"))]
        real = plan.but(backend="process", is_cold=True, points=json.dumps(claims))
        patience = max(_time_to_pass(plan.contract, case) for _, case in chosen.values())
        with closing(_HurriedPool(real, len(chosen), warm, patience).run(sorted(chosen))) as ended:
            for results in ended:
                for result in results:
                    result["replay"] = True
                    result.pop("evidence", None)
                findings.folder.append(REPEATS, map(as_line, results))


def _playable(contract: Contract, findings: Findings) -> Iterator[tuple[int, tuple[Result, Case]]]:
    """Of each cause, the smallest failure that repeated, by position."""
    for cause in findings.causes:
        key = cause.examples[0], cause.check
        result = findings.shown[key]
        if cause.check.outcome != "failed" or not findings.repeated.get(key) or result.get("backend") != "in-process":
            continue
        point = result.get("values", {}).get("claim", {}).get("arranged")
        case = arranged_as(contract, point).build() if point else case_of(result)
        if case and case.previous is None and is_the_same_on_real_brokers(contract, case):
            yield result["position"], (result, case)


def is_the_same_on_real_brokers(contract: Contract, case: Case) -> bool:
    """They can play it soon, and a pass there would not be luck."""
    is_dealt_by_chance = any(contract.agents[name].queue and len(hosts) > 1 for name, hosts in case.placement)
    return not is_dealt_by_chance and all(map(_is_repeatable, case.timeline))


def _is_repeatable(event: Event) -> bool:
    if isinstance(event, Fault):
        return event.is_the_same_on_real_brokers and event.waits_for <= _LONGEST_WAIT
    return not isinstance(event, Chaos)


def _time_to_pass(contract: Contract, case: Case) -> float:
    """Only a pass says anything, so a fleet that lacks something is not given all of bus.timeout."""
    calm = contract.window + contract.bus.quiet + _SECONDS_AN_EVENT
    waits = sum(event.waits_for for event in case.timeline if isinstance(event, Fault))
    return calm * (1 + len(case.timeline)) + waits


class _HurriedPool(WorkerPool):
    """Gives no second chances, and ends once all its fleets have been up for longer than a pass would take."""

    def __init__(self, plan: Plan, jobs: int, warm: WarmFolder, patience: float) -> None:
        super().__init__(plan, jobs, warm)
        self._seconds_a_fleet, self._end = patience, time.monotonic() + _SECONDS_IN_ALL

    def _dispatch(self, backlog: Backlog) -> None:
        now = time.monotonic()
        overdue = [worker.seconds_up() > self._seconds_a_fleet for worker in self._workers.values()]
        if now > self._end or (overdue and all(overdue)):
            raise CannotTell("real brokers gave no answer in time")
        super()._dispatch(backlog)

    def _counting(self, worker: WorkerProcess, position: int, results: list[Result]) -> Iterator[list[Result]]:
        yield results
