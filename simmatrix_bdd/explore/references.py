"""Caches the undisturbed runs that troubled ones are compared with, for all scenarios that need them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..backends.releases import Releases
from ..bus.nats.protocol import words
from ..checks.health import raised_exception
from ..checks.promises import BrokenPromise, promise_kept
from ..checks.verdicts import check_outcome
from ..contract import BackendName, Contract
from ..deployment import Comparable
from ..deployment.backend_pool import backend_for
from ..deployment.load.blame import circumstances_of
from ..errors import CannotTell, Circumstances, FleetFailure, PointMissed
from ..faults.base import Fault
from ..faults.troubles.idle import Idle
from ..fleet.observe import observations_of
from ..fleet.simfleet import SimFleet
from ..history.end_state import EndState
from ..history.input_names import numbered_subject
from ..history.observed_flow import ObservedFlow
from ..history.timeline import timeline_of
from ..predict.flow import Flow, flow_of
from ..scenario.case import Case, agent_of
from ..scenario.events import Event, SendSignal, SendSignals
from .bursts import check_burst
from .capture import end_state

_IDLE_SECONDS = 61.0
"""In-process, so that what a fleet writes by the clock differs between two runs, as it would on real time."""


class FailsUndisturbed(FleetFailure):
    """So there is nothing to hold a troubled run against."""

    def __init__(self, text: str, broken: BrokenPromise | None, circumstances: Circumstances | None) -> None:
        super().__init__(text)
        self.broken, self.circumstances = broken, circumstances


@dataclass(frozen=True)
class Setup:
    contract: Contract
    backend: BackendName
    seed: int
    restore: Path | None = None

    @cached_property
    def flow(self) -> Flow:
        observed = observations_of(self.contract, self.backend)
        return ObservedFlow(self.contract, observed.habits) if observed else flow_of(self.contract)

    @property
    def releases(self) -> Releases:
        return backend_for(self.contract, self.backend).releases

    def fleet(self, case: Case, comparable: Comparable | None = None) -> SimFleet:
        return SimFleet(
            self.contract,
            case,
            backend=self.backend,
            seed=self.seed,
            restore=self.restore,
            comparable=comparable or Comparable(),
        )


@dataclass(frozen=True)
class Received:
    """An input that an agent had in an undisturbed run."""

    agent: str
    subject: str
    n: int
    signal: int
    """Counted from 0."""
    id: int
    causes: tuple[int, ...]
    """The ids of all that led to it."""
    is_request: bool
    is_the_signal: bool


@dataclass
class Reference:
    """One case, run as often as it takes to tell what differs between its runs.

    Its runs are numbered, and a scenario asks for them by number. So what others have asked for only saves it time.
    """

    setup: Setup
    case: Case
    order: tuple[int, ...]
    inputs: list[Received] = field(default_factory=list)
    """Of its first run."""
    note: str = ""
    """What its runs were not held to."""
    broken: frozenset[str] = frozenset()
    """Of the previous version: the promises that it breaks."""
    exception: str = ""
    """Where versions are compared: one that an agent has raised."""
    _states: dict[int, EndState] = field(default_factory=dict)
    _failures: dict[int, tuple[str, BrokenPromise | None, Circumstances | None]] = field(default_factory=dict)

    def state(self, number: int = 0) -> EndState:
        if number in self._failures:
            raise FailsUndisturbed(*self._failures[number])
        if number not in self._states:
            try:
                self._states[number] = self.run(number)
            except FailsUndisturbed as failure:
                self._failures[number] = str(failure), failure.broken, failure.circumstances
                raise
        return self._states[number]

    def run(self, number: int) -> EndState:
        """Anew, and for the caller alone."""
        state = self._run(number)
        if self.case.previous != () or self.case.involves_the_previous:
            return state
        return replace(state, previous=self.of_the_previous(number).state(number))

    def of_the_previous(self, number: int = 0) -> "Reference":
        """The same signals. It has made that run."""
        found = _reference(self.setup, replace(self.case, previous=tuple(self.setup.contract.agents)), self.order)
        try:
            found.state(number)
        except FailsUndisturbed as failure:
            raise PointMissed("the previous version fails on these signals by itself", str(failure)) from None
        return found

    def _run(self, number: int) -> EndState:
        fleet = self.setup.fleet(self.case, Comparable(self.order, number, is_reference=True))
        try:
            with fleet, fleet.deployment.weighing():
                if number and self.setup.backend == "in-process":
                    fleet.deployment.idle(_IDLE_SECONDS if number == 1 else number / 7)
                fleet.run()
                note = _check(fleet)
                if not number:
                    self.inputs, self.note = inputs_in(fleet), note
                if not number and self.case.previous is not None:
                    self.broken = frozenset(_broken_promises(fleet))
                    self.exception = str(raised_exception(fleet.deployment.outputs_since_signal()) or "")
                if (blame := fleet.deployment.blame).was_held_up:
                    _starved.append(_StarvedRun(self, number, blame.time_ran_out))
                return replace(end_state(fleet.deployment), timeline=() if number else timeline_of(fleet.history))
        except FleetFailure as failure:
            if fleet.deployment.lost.was_crowded or fleet.deployment.blame.was_held_up:
                _starved.append(_StarvedRun(self, number, fleet.deployment.blame.time_ran_out))
            broken = failure.with_traceback(None) if isinstance(failure, BrokenPromise) else None
            fleet.explain(failure)
            text = f"Even without that trouble, the fleet fails: {failure}"
            raise FailsUndisturbed(text, broken, circumstances_of(failure)) from None

    def forget(self, number: int) -> None:
        self._states.pop(number, None)
        self._failures.pop(number, None)


class _StarvedRun(NamedTuple):
    reference: Reference
    number: int
    time_ran_out: bool


_starved: list[_StarvedRun] = []
"""Of the current scenario."""


def forget_starved_runs() -> None:
    """After each scenario. A later one would take them for runs on a calm machine."""
    while _starved:
        run = _starved.pop()
        run.reference.forget(run.number)


def load_may_have_changed_a_run() -> bool:
    return any(run.time_ran_out for run in _starved)


def _check(fleet: SimFleet) -> str:
    """Returns a note on what it left unchecked. The contract does not say what comes of a lost input."""
    timeline, expected = fleet.case.timeline, fleet.expected
    if fleet.case.previous is not None:
        fleet.player.snapshot()
    if fleet.case.involves_the_previous:
        return ""
    if any(isinstance(event, Fault) and not (fleet.is_a_journey and isinstance(event, Idle)) for event in timeline):
        return ""
    is_predicted = not fleet.is_a_journey and not expected.chance and not expected.exception
    if is_predicted and not any(isinstance(event, SendSignals) for event in timeline):
        check_outcome(fleet.snapshot, expected)
        return ""
    for sentence in fleet.contract.promises.always:
        promise_kept(fleet.snapshot, sentence)
    return check_burst(fleet) if is_predicted and fleet.contract.has_flow else ""


def _broken_promises(fleet: SimFleet) -> Iterator[str]:
    for sentence in fleet.contract.promises.all:
        try:
            promise_kept(fleet.snapshot, sentence)
        except BrokenPromise:
            yield sentence
        except CannotTell:  # it reads what only the new version has
            continue


@lru_cache(maxsize=256)
def _reference(setup: Setup, case: Case, order: tuple[int, ...]) -> Reference:
    return Reference(setup, case, order)


def forget_references() -> None:
    _reference.cache_clear()


def reference(setup: Setup, case: Case, order: Sequence[int] = ()) -> Reference:
    """It has run at least once. `order` permutes its signals, each of which keeps its id."""
    if list(order) == sorted(order):
        order = ()
    signals = [event for event in case.timeline if isinstance(event, SendSignal)]
    if order and signals:
        permuted = (signals[index] for index in order)
        timeline = tuple(next(permuted) if isinstance(event, SendSignal) else event for event in case.timeline)
        case = replace(case, timeline=timeline)
    found = _reference(setup, case, tuple(order))
    found.state()
    return found


def undisturbed(setup: Setup, case: Case, timeline: Sequence[Event]) -> Case:
    """All that run at some time run throughout. A queue group has one member, which nothing can race with.

    All run the new version.
    """
    agents = setup.flow.agents
    placement = tuple((name, hosts[:1] if agents[name].queue else hosts) for name, hosts in case.placement)
    down = tuple(name for name in case.down if name not in case.instances)
    return Case(down, placement, tuple(timeline), case.stubs, None if case.previous is None else ())


def inputs_in(fleet: SimFleet) -> list[Received]:
    history, counts, found = fleet.history, Counter[tuple[str, str]](), []
    numbers = {signal.id: number for number, signal in enumerate(history.signals)}
    for delivery in history.delivered:
        agent, subject = agent_of(delivery.instance), numbered_subject(history, delivery)
        if not subject or delivery.id < history.signals[0].id:
            continue
        counts[agent, subject] += 1
        causes = tuple(cause.id for cause in history.causes_of(delivery))
        signal = max(number for signal, number in numbers.items() if signal < delivery.id)
        is_request = words.awaits_an_answer(delivery.reply)
        n, is_the_signal = counts[agent, subject], delivery.cause in numbers
        found.append(Received(agent, subject, n, signal, delivery.id, causes, is_request, is_the_signal))
    return found
