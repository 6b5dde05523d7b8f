"""Observes a fleet whose contract has no flow, or that goes on a journey: once for each backend, beforehand.

First the fleet idles. That shows how each agent looks when it is ready, and what goes on without a signal. Then each
signal goes to a fresh fleet, which is watched until it has been still for all of `bus.watch`. That shows how far a
signal gets, and how long the fleet may seem idle on the way. Scenarios need not be as patient.
"""

import math
import pickle
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from ..contract import BackendName, Contract
from ..deployment import Deployment
from ..deployment.changes import carry_out
from ..deployment.load.pacing import Pacer
from ..deployment.observations import Observations
from ..deployment.unsettled import Unsettled
from ..drafts import replace_file
from ..errors import FleetFailure, PointMissed
from ..history.observed_flow import Habits
from ..plurals import first_few
from ..scenario.case import CaseBuilder
from ..scenario.events import SIGNAL
from ..scenario.journey import JourneySignal
from ..stores.contents import read_contents
from .idle_run import IdleRun, presence_by_agent
from .signal_run import FURTHER_LOOK, CameLate, SignalRun

_SHORT_IDLE = 3.0
_BETWEEN_BEATS = 0.137
_CLOSE = 1e-7
"""Times since 1970 that are a minute apart are as close as this."""

_observed: WeakKeyDictionary[Contract, dict[BackendName, Observations | str]] = WeakKeyDictionary()


def observations_of(contract: Contract, backend: BackendName, *, for_a_journey: bool = False) -> Observations | None:
    """`None` where the contract's flow says what to expect."""
    if contract.has_flow and not for_a_journey:
        return None
    known = _observed.setdefault(contract, {})
    if backend not in known:
        known[backend] = _shared_or_observed(contract, backend)
    if isinstance(found := known[backend], str):
        raise Unsettled(found)
    return found


def _shared_or_observed(contract: Contract, backend: BackendName) -> Observations | str:
    """On real time, a run's later workers take what an earlier one saw. A text says why the fleet did not settle."""
    folder = None if backend == "in-process" else Pacer.current.shared_folder()
    file = folder / f"observed-on-{backend}" if folder else None
    if file and file.exists():
        shared: Observations | str = pickle.loads(file.read_bytes())
        return shared
    try:
        found: Observations | str = _observe(contract, backend)
    except Unsettled as error:
        found = str(error)
    if file:
        replace_file(file, [pickle.dumps(found)])
    return found


def _observe(contract: Contract, backend: BackendName) -> Observations:
    """Real time is dear, so the fleet idles for long only if something comes late that may need no signal."""
    if backend == "in-process":
        has_outages = any("outages" in contract.claims_of(name) for name in contract.agents)
        outage = contract.bus.outage_on(backend) if has_outages else 0
        return _watch(contract, backend, contract.bus.watch + FURTHER_LOOK + outage)  # so no heartbeat comes as news
    if contract.bus.watch > _SHORT_IDLE:
        with suppress(CameLate, Unsettled):
            return _watch(contract, backend, _SHORT_IDLE, is_hasty=True)
    return _watch(contract, backend, max(contract.bus.watch, _SHORT_IDLE))


def _watch(contract: Contract, backend: BackendName, seconds: float, *, is_hasty: bool = False) -> Observations:
    with _running(contract, backend, Observations()) as deployment:
        idle = IdleRun(deployment, seconds)
    if is_hasty and not idle.is_even:
        raise CameLate
    idling = Observations(Habits(idle.presence, idle.periodic), idle.periodic_rows)
    runs = {}
    for name in ("", *contract.signals):
        with _running(contract, backend, idling) as deployment:
            try:
                runs[name] = SignalRun(deployment, name, longest_pause=_SHORT_IDLE / 2 if is_hasty else math.inf)
            except PointMissed:  # it cannot follow these signals, which a scenario that tries will say
                continue
            if is_hasty and presence_by_agent(deployment) != idle.presence:
                raise CameLate
        if not runs[name].has_failed and not contract.earlier_of[name]:
            with _running(contract, backend, idling) as deployment:
                runs[name].send_two_in_a_row(deployment)
    if backend == "in-process" and idle.periodic_rows.has_updates:
        _refuse_shared_cells(contract, idling)
    at_work = frozenset[str]().union(*(run.at_work for run in runs.values()))
    writers = frozenset[str]().union(*(run.writers for run in runs.values()))
    shared = frozenset[str]().union(*(run.shared_subjects(idle.shapes) for run in runs.values()))
    habits = Habits(
        presence=idle.presence,
        unprompted=(idle.periodic | idle.sent.difference(*(run.sent for run in runs.values()))) - shared,
        periodic_shapes=frozenset(shape for shape in idle.shapes if shape[0] in shared),
        answered=frozenset[str]().union(*(run.answered for run in runs.values())),
        at_work=at_work,
        sinks=frozenset(contract.agents) - at_work - writers,
    )
    remarks = []
    in_part = [f"the periodic messages on {subject}" for subject in sorted(shared)]
    if unprompted := [*sorted(habits.unprompted), *in_part, *sorted(idle.periodic_rows.names)]:
        remarks.append(f"this needs no signal, so it is neither awaited nor compared: {first_few(unprompted, 12)}")
    if any(run.has_late_work for run in runs.values()):
        remarks.append(f"a timer does more for a signal after bus.watch ({contract.bus.watch:g}s), unchecked")
    return replace(
        idling,
        habits=habits,
        first={name: run.first for name, run in runs.items()},
        again={name: run.again for name, run in runs.items()},
        pause=max(run.pause for run in runs.values()),
        remarks=tuple(remarks),
    )


def _refuse_shared_cells(contract: Contract, idling: Observations) -> None:
    """A number that changes by itself is not compared. If signals change it too, that would hide what they do.

    On virtual time that shows: idle fleets agree on it at a given moment, and one that had signals does not.
    """

    def numbers(seed: int, signals: Iterable[str]) -> dict[tuple[str, str], float]:
        with _running(contract, "in-process", idling, seed) as deployment, suppress(FleetFailure):
            for name in signals:
                carry_out(deployment, JourneySignal(name))
            deployment.idle(contract.bus.watch + _BETWEEN_BEATS)
            return idling.periodic_rows.changing_numbers(read_contents(contract, deployment.world.stores))
        return {}

    idle, other, busy = numbers(0, ()), numbers(1, ()), numbers(0, ("", *contract.opening_signals))
    ignored = {entry.lower() for entry in contract.state.ignore}
    for (column, key), value in busy.items():
        usual = idle.get((column, key))
        is_ignored = any(f".{entry}." in f".{column.lower()}." for entry in ignored)
        is_steady = usual is not None and math.isclose(usual, other.get((column, key), math.nan), rel_tol=_CLOSE)
        if is_steady and not is_ignored and not math.isclose(value, usual or 0, rel_tol=_CLOSE):
            raise Unsettled(
                f"There is no verdict: {column} keeps changing with no signal, and signals change it too, so two runs "
                f"cannot be compared. Switch that timer off for the test, or name {column} in state.ignore."
            )


@contextmanager
def _running(contract: Contract, backend: BackendName, observed: Observations, seed: int = 0) -> Iterator[Deployment]:
    case = CaseBuilder(contract).then(SIGNAL).build()
    deployment = Deployment(contract, case, backend, seed, None, observed=observed)
    try:
        deployment.open()
        with closing(deployment), deployment.weighing():
            yield deployment
    except FleetFailure as failure:
        failure.context.insert(0, "While the fleet was observed, before any scenario:")
        raise
