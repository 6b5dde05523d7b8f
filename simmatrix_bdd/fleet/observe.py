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
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..contract import BackendName, Contract
from ..deployment import Deployment
from ..deployment.changes import carry_out
from ..deployment.load.pacing import Pacer
from ..deployment.observations import Observations
from ..deployment.unsettled import Unsettled
from ..drafts import replace_file
from ..errors import CannotTell, FleetFailure, PointMissed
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


class _Watched(NamedTuple):
    contract: Contract
    backend: BackendName
    is_previous: bool = False


_observed: WeakKeyDictionary[Contract, dict[tuple[BackendName, bool], Observations | str]] = WeakKeyDictionary()


def observations_of(contract: Contract, backend: BackendName, *, for_a_journey: bool = False) -> Observations | None:
    """`None` where the contract's flow says what to expect."""
    return None if contract.has_flow and not for_a_journey else _known(_Watched(contract, backend))


def observations_of_both_versions(contract: Contract, backend: BackendName) -> Observations:
    """No flow describes the previous one."""
    new = _known(_Watched(contract, backend))
    try:
        return new.beside(_known(_Watched(contract, backend, is_previous=True)))
    except (FleetFailure, CannotTell) as error:
        raise CannotTell("There is no verdict: the previous version cannot run, even by itself.", str(error)) from None


def _known(watched: _Watched) -> Observations:
    known, key = _observed.setdefault(watched.contract, {}), (watched.backend, watched.is_previous)
    if key not in known:
        known[key] = _shared_or_observed(watched)
    if isinstance(found := known[key], str):
        raise Unsettled(found)
    return found


def _shared_or_observed(watched: _Watched) -> Observations | str:
    """On real time, a run's later workers take what an earlier one saw. A text says why the fleet did not settle."""
    folder = None if watched.backend == "in-process" else Pacer.current.shared_folder()
    file = folder / f"observed-{'previous-' * watched.is_previous}on-{watched.backend}" if folder else None
    if file and file.exists():
        shared: Observations | str = pickle.loads(file.read_bytes())
        return shared
    try:
        found: Observations | str = _observe(watched)
    except Unsettled as error:
        found = str(error)
    if file:
        replace_file(file, [pickle.dumps(found)])
    return found


def _observe(watched: _Watched) -> Observations:
    """Real time is dear, so the fleet idles for long only if something comes late that may need no signal."""
    contract, backend, _ = watched
    if backend == "in-process":
        has_outages = any("outages" in contract.claims_of(name) for name in contract.agents)
        outage = contract.bus.outage_on(backend) if has_outages else 0
        return _watch(watched, contract.bus.watch + FURTHER_LOOK + outage)  # so no heartbeat comes as news
    if contract.bus.watch > _SHORT_IDLE:
        with suppress(CameLate, Unsettled):
            return _watch(watched, _SHORT_IDLE, is_hasty=True)
    return _watch(watched, max(contract.bus.watch, _SHORT_IDLE))


def _watch(watched: _Watched, seconds: float, *, is_hasty: bool = False) -> Observations:
    contract, backend, is_previous = watched
    with _running(watched, Observations()) as deployment:
        idle = IdleRun(deployment, seconds)
    if is_hasty and not idle.is_even:
        raise CameLate
    previous_presence = idle.presence if is_previous else {}
    idling = Observations(Habits(idle.presence, idle.periodic, previous_presence=previous_presence), idle.periodic_rows)
    runs = {}
    for name in ("", *contract.signals):
        with _running(watched, idling) as deployment:
            try:
                runs[name] = SignalRun(deployment, name, longest_pause=_SHORT_IDLE / 2 if is_hasty else math.inf)
            except PointMissed:  # it cannot follow these signals, which a scenario that tries will say
                continue
            if is_hasty and presence_by_agent(deployment) != idle.presence:
                raise CameLate
        if not runs[name].has_failed and not contract.earlier_of[name]:
            with _running(watched, idling) as deployment:
                runs[name].send_two_in_a_row(deployment)
    if backend == "in-process" and idle.periodic_rows.has_updates:
        _refuse_shared_cells(watched, idling)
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
        previous_presence=previous_presence,
    )
    remarks = []
    in_part = [f"the periodic messages on {name}" for name in sorted(shared)]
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


def _refuse_shared_cells(watched: _Watched, idling: Observations) -> None:
    """A number that changes by itself is not compared. If signals change it too, that would hide what they do.

    On virtual time that shows: idle fleets agree on it at a given moment, and one that had signals does not.
    """
    contract = watched.contract

    def numbers(seed: int, signals: Iterable[str]) -> dict[tuple[str, str], float]:
        with _running(watched, idling, seed) as deployment, suppress(FleetFailure):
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
def _running(watched: _Watched, observed: Observations, seed: int = 0) -> Iterator[Deployment]:
    contract, backend, is_previous = watched
    case = CaseBuilder(contract).at_previous(contract.agents if is_previous else ()).then(SIGNAL).build()
    deployment = Deployment(contract, case, backend, seed, None, observed=observed)
    try:
        deployment.open()
        with closing(deployment), deployment.weighing():
            yield deployment
    except FleetFailure as failure:
        failure.context.insert(0, "While the fleet was observed, before any scenario:")
        raise
