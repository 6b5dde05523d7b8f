"""Makes the runs to compare a troubled one with: undisturbed, in another order, or with a milder trouble."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product
from math import ceil
from typing import Any

from ..contract import placeholders
from ..contract.keys.signal import USUAL, earlier_parts
from ..contract.payloads import leaves
from ..deployment import Comparable
from ..deployment.unsettled import Unsettled
from ..errors import CannotTell, PointMissed
from ..faults.base import Trouble
from ..faults.gate import all_gates
from ..faults.troubles.at_once import AtOnce, Gather
from ..faults.troubles.fail import Fail
from ..faults.troubles.idle import Idle
from ..faults.troubles.meet import Meet
from ..faults.troubles.outage import BrokerOutage
from ..faults.troubles.postpone import Postpone
from ..faults.troubles.preemption import Preemption
from ..faults.troubles.swap import Swap
from ..faults.troubles.upgrade import Migrate, Upgrade
from ..fleet.simfleet import SimFleet
from ..scenario.events import SIGNAL, Event, SendSignal, SendSignals, SetStub
from ..scenario.journey import JourneySignal, read_values
from .errors.outcomes import Milder, milder_troubles
from .losses import interrupted_inputs, possible_losses
from .references import FailsUndisturbed, Reference, Setup, reference, undisturbed

_FEW = 3
"""Up to so many signals, every order is run."""
_LONG_WAIT = 0.1
_AT_ONCE = Gather | Meet | AtOnce


class OtherRuns:
    def __init__(self, fleet: SimFleet) -> None:
        """The fleet has played its timeline."""
        self._fleet = fleet
        self._setup = Setup(fleet.contract, fleet.backend, fleet.seed, fleet.restore)
        self._happened = [action.event for action in fleet.history.actions]
        struck = [event for event in self._happened if not isinstance(event, Preemption)]
        self._troubles = [event for event in struck if isinstance(event, Trouble)]
        self._signals = [event for event in self._happened if isinstance(event, SendSignal)]
        self._case = undisturbed(self._setup, fleet.case, _without_trouble(self._happened))

    @property
    def has_several_signals(self) -> bool:
        return len(self._signals) > 1

    @property
    def has_many_signals(self) -> bool:
        return len(self._signals) > _FEW and not self._fleet.is_a_journey

    @property
    def has_only_errors(self) -> bool:
        return all(isinstance(event, Fail | SendSignal | Idle) for event in self._happened)

    @property
    def signals_overlap(self) -> bool:
        return any(isinstance(trouble, Swap | _AT_ONCE) for trouble in self._troubles)

    @property
    def any_order_is_right(self) -> bool:
        return any(map(self._frees_the_order, self._troubles))

    def _frees_the_order(self, trouble: Trouble) -> bool:
        """Nothing tells an agent that two signals were swapped, unless they carry their number or their time."""
        if not isinstance(trouble, Swap):
            return isinstance(trouble, _AT_ONCE)
        contract = self._fleet.contract
        signals = [contract.signal_named(event.name or None) for event in self._signals]
        ways_in = {"signal", *(signal.channel for signal in signals)}
        texts = [text for each in signals for text in each.templates]
        if self._fleet.is_a_journey and trouble.other in ways_in and trouble.subject not in ways_in:
            return True  # the later signal finds the earlier one half done, and may be taken for the first
        return {trouble.subject, trouble.other} <= ways_in and not {"seq", "now"} & placeholders.used_in(texts).keys()

    def usual(self) -> Reference:
        return reference(self._setup, self._case)

    def of_the_previous_on_new_stores(self) -> Iterator[Reference]:
        """With the migration before each signal in turn, and with the whole upgrade after the last."""
        setup, timeline = self._setup, self._case.timeline
        timelines = [(*timeline[:index], Migrate(), *timeline[index:]) for index in range(len(timeline))]
        timelines = timelines if setup.releases.templates.changed else []
        for each in [*timelines[:1], (*timeline, *map(Upgrade, setup.releases.changed)), *timelines[1:]]:
            with suppress(FailsUndisturbed, CannotTell):  # then it shows nothing that could be right
                yield reference(setup, replace(self._case, timeline=each, previous=tuple(setup.contract.agents)))

    def other_orders(self) -> Iterator[Reference]:
        return (reference(self._setup, self._case, order) for order in self._orders()[1:])

    def _orders(self) -> list[tuple[int, ...]]:
        """The usual one first. Of many signals, the only other is the reverse."""
        usual = tuple(range(len(self._signals)))
        if self._fleet.is_a_journey:
            return list(_orders_of_overlapping(usual, self._fleet.player.overlapping))
        return [usual, usual[::-1]] if self.has_many_signals else list(permutations(usual))

    def twice_over(self) -> Reference:
        timeline = _without_trouble([*self._happened, *self._signals])
        return reference(self._setup, replace(self._case, timeline=timeline))

    def lasting_longer(self, seconds: int, *, before_the_last: bool = False) -> Reference:
        timeline = list(self._case.timeline)
        timeline.insert(len(timeline) - before_the_last, Idle(f"{seconds}s"))
        return reference(self._setup, replace(self._case, timeline=tuple(timeline)))

    def with_other_timing(self, seconds: float) -> Iterator[Reference]:
        """Of a journey: with so much more time at each place in turn, and with each wait that much shorter.

        A restart also shifts the moments at which a poller looks, so its period is added.
        """
        history, timeline = self._fleet.history, self._case.timeline
        period = max((length for length, since in history.timers.items() if since < history.signals[0].time), default=0)
        for index, event in enumerate(timeline):
            others: list[tuple[Event, ...]] = [(event, Idle(f"{ceil(seconds)}s"))]
            if isinstance(event, Idle):
                wait = event.waits_for
                slack = seconds + min(max(period, wait / 20), wait / 2)
                others = [(Idle(f"{length:.3f}s"),) for length in (wait + slack, max(wait - slack, wait / 2))]
            for events in others:
                changed = (*timeline[:index], *events, *timeline[index + 1 :])
                yield reference(self._setup, replace(self._case, timeline=changed))

    def needs_an_answer_to(self, refused: frozenset[int]) -> bool:
        """Whether a later signal does. Then there is no run without that one."""
        contract, signals = self._fleet.contract, self._signals
        return any(
            (signals[number].name or USUAL, "answer") in earlier_parts(contract.signal_named(later.name or None))
            for number in refused
            for later in signals[number + 1 :]
        )

    @property
    def drawn_values(self) -> set[str]:
        own = (read_values(signal.values) for signal in self._signals if isinstance(signal, JourneySignal))
        return {leaf for values in own for leaf in leaves(values)}

    @property
    def waited(self) -> float:
        """For how many seconds the scenario itself leaves the fleet alone."""
        return sum(event.waits_for for event in self._happened if isinstance(event, Idle))

    def also_right(self) -> Iterator[Reference]:
        """Beside the usual one: another order, and the loss of inputs that core NATS does not send again."""
        orders = self._orders() if self.any_order_is_right and not self.has_many_signals else self._orders()[:1]
        yield from (reference(self._setup, self._case, order) for order in orders[1:])
        if not (interrupted := list(interrupted_inputs(self._fleet))):
            return
        for order in orders:
            usual = reference(self._setup, self._case, order).inputs
            for losses in possible_losses(interrupted, usual, order):
                with suppress(PointMissed):  # without one of these inputs, another never comes
                    yield reference(self._setup, replace(self._case, timeline=(*losses, *self._case.timeline)), order)

    def after_errors(self, refused: frozenset[int]) -> Iterator[tuple[Reference, list[Milder]]]:
        """Without a signal that was refused, or with a service down that may be given up on."""
        for troubles in milder_troubles(self._fleet, refused, self.usual().inputs):
            timeline = list(self._case.timeline)
            places = [index for index, event in enumerate(timeline) if isinstance(event, SendSignal | SendSignals)]
            for each in sorted(troubles, key=lambda each: -each.signal):
                timeline.insert(places[min(each.signal, len(places) - 1)], each.trouble)
            with suppress(PointMissed, FailsUndisturbed, Unsettled):  # then it shows no right outcome
                yield reference(self._setup, replace(self._case, timeline=tuple(timeline))), troubles

    def patient_twin(self) -> SimFleet | None:
        """The same case, if JetStream was hurried in it."""
        fleet = self._fleet
        if not fleet.deployment.has_hurried_jetstream:
            return None
        timeline = tuple(event for played in fleet.player.played for event in played.events)
        return self._setup.fleet(replace(fleet.case, timeline=timeline), Comparable(is_patient=True))

    def same_wait(self) -> Reference | None:
        """With the delays that the troubles brought about, and nothing else of them. `None` if there were none."""
        milder: dict[Event, Event] = {
            trouble: Idle(trouble.duration) for trouble in self._troubles if isinstance(trouble, BrokerOutage)
        }
        waits: dict[tuple[str, int, str], list[tuple[Event, float]]] = defaultdict(list)
        for gate in all_gates(self._fleet.deployment):
            if not gate.longest_wait or isinstance(gate.trouble, Postpone):
                continue
            seconds, waiting = gate.longest_wait
            # An input that only another trouble brought, such as a redelivery, is stood for by the last usual one.
            usual = sum((each.agent, each.subject) == (gate.agent, waiting.subject) for each in self.usual().inputs)
            if usual and seconds >= min(self._fleet.contract.bus.quiet / 10, _LONG_WAIT):
                waits[gate.agent, min(gate.number_of(waiting), usual), waiting.subject].append((gate.trouble, seconds))
        for point, delays in waits.items():
            milder[delays[0][0]] = Postpone(*point, f"{sum(seconds for _, seconds in delays) + 0.05:.1f}s")
        return self._with(milder) if milder else None

    def _with(self, milder: Mapping[Any, Event]) -> Reference:
        """With other troubles in place of these, and without all the rest."""
        happened = [milder.get(event, event) for event in self._happened]
        return reference(self._setup, replace(self._case, timeline=_without_trouble(happened, list(milder.values()))))


def _orders_of_overlapping(numbers: Sequence[int], overlapping: Collection[int]) -> Iterator[tuple[int, ...]]:
    """Only signals that overlapped change places."""
    groups: list[list[int]] = []
    for number in numbers:
        if number not in overlapping:
            groups.append([])
        groups[-1].append(number)
    for chosen in product(*map(permutations, groups)):
        yield tuple(number for group in chosen for number in group)


def _without_trouble(happened: list[Event], keep: Sequence[Event] = ()) -> tuple[Event, ...]:
    kept = [event for event in happened if isinstance(event, SendSignal | SetStub | Idle) or event in keep]
    first = next(index for index, event in enumerate(kept) if isinstance(event, SendSignal))
    if len(kept) - first > _FEW and all(event == SIGNAL for event in kept[first:]):
        return (*kept[:first], SendSignals(len(kept) - first))
    return tuple(kept)
