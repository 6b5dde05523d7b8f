"""The runs that belong to a troubled one: the same signals undisturbed, in another order, or with a milder trouble."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from ..contract import placeholders
from ..contract.payloads import leaves
from ..faults.troubles.inputs import InputPlot
from ..fleet.simfleet import SimFleet
from ..scenario import troubles
from ..scenario.events import SIGNAL, Event, SendSignal, SendSignals, SetStub
from .references import Reference, Setup, reference, undisturbed

_FEW = 3
"""Up to so many signals, every order is run."""
_LONG_WAIT = 0.1
_AT_ONCE = troubles.Gather | troubles.Meet | troubles.AtOnce


class OtherRuns:
    def __init__(self, fleet: SimFleet) -> None:
        """The fleet has played its timeline."""
        self._fleet = fleet
        self._setup = Setup(fleet.contract, fleet.backend, fleet.seed, fleet.restore)
        self._happened = [action.event for action in fleet.history.actions]
        struck = [event for event in self._happened if not isinstance(event, troubles.Departure)]
        self._troubles = [event for event in struck if isinstance(event, troubles.Trouble)]
        self._signals = [event for event in self._happened if isinstance(event, SendSignal)]
        self._case = undisturbed(fleet.contract, fleet.case, _without_trouble(self._happened))

    @property
    def has_several_signals(self) -> bool:
        return len(self._signals) > 1

    @property
    def has_many_signals(self) -> bool:
        return len(self._signals) > _FEW

    @property
    def signals_overlap(self) -> bool:
        return any(isinstance(trouble, troubles.Swap | _AT_ONCE) for trouble in self._troubles)

    @property
    def any_order_is_right(self) -> bool:
        return any(map(self._frees_the_order, self._troubles))

    def _frees_the_order(self, trouble: troubles.Trouble) -> bool:
        """Nothing tells an agent that two signals were swapped, unless they carry their number or their time."""
        if not isinstance(trouble, troubles.Swap):
            return isinstance(trouble, _AT_ONCE)
        contract = self._fleet.contract
        signals = [contract.signal_named(event.name or None) for event in self._signals]
        ways_in = {"signal", *(signal.channel for signal in signals)}
        texts = [text for each in signals for text in (*leaves(each.payload), *each.headers.values(), each.http or "")]
        return {trouble.subject, trouble.other} <= ways_in and not {"seq", "now"} & placeholders.used_in(texts).keys()

    def usual(self) -> Reference:
        return reference(self._setup, self._case)

    def other_orders(self) -> Iterator[Reference]:
        """Of many signals, only the reverse."""
        usual = range(len(self._signals))
        orders = [tuple(reversed(usual))] if self.has_many_signals else list(permutations(usual))[1:]
        return (reference(self._setup, self._case, order) for order in orders)

    def twice_over(self) -> Reference:
        timeline = _without_trouble([*self._happened, *self._signals])
        return reference(self._setup, replace(self._case, timeline=timeline))

    def also_right(self) -> Iterator[Reference]:
        """Beside the usual one: another order, or the loss of an input that core NATS does not send again."""
        if self.any_order_is_right and not self.has_many_signals:
            yield from self.other_orders()
        plot, history = self._fleet.interpreter.plot, self._fleet.history
        if isinstance(plot, InputPlot) and isinstance(end := plot.trouble, troubles.Interruption) and plot.point:
            was_accepted = any(answer.accepted for answer in history.answers.values())
            inboxes = {signal.reply for signal in history.signals if signal.reply}
            is_the_signal = end.subject == "signal" or plot.point.arrival.seen.reply in inboxes
            if not plot.point.is_durable and not (is_the_signal and was_accepted):
                yield self._with(troubles.Lose(end.agent, end.n, end.subject), in_place_of=end)

    def same_wait(self) -> Iterator[Reference]:
        """With the delay that the trouble brought about, and nothing else of it."""
        plot = self._fleet.interpreter.plot
        for trouble in self._troubles:
            if isinstance(trouble, troubles.BrokerOutage):
                yield self._with(troubles.Idle(trouble.duration), in_place_of=trouble)
        if not plot or not plot.longest_wait or isinstance(self._troubles[-1], troubles.Postpone):
            return
        seconds, waiting = plot.longest_wait
        if seconds >= min(self._fleet.contract.bus.quiet / 10, _LONG_WAIT):
            wait = troubles.Postpone(plot.agent, waiting.n, waiting.subject, f"{seconds + 0.05:.1f}s")
            yield self._with(wait, in_place_of=self._troubles[-1])

    def _with(self, other: troubles.Trouble, *, in_place_of: troubles.Trouble) -> Reference:
        timeline = _without_trouble([other if event is in_place_of else event for event in self._happened], keep=other)
        return reference(self._setup, replace(self._case, timeline=timeline))


def _without_trouble(happened: list[Event], keep: Event | None = None) -> tuple[Event, ...]:
    kept = [event for event in happened if isinstance(event, SendSignal | SetStub | troubles.Idle) or event is keep]
    first = next(index for index, event in enumerate(kept) if isinstance(event, SendSignal))
    if len(kept) - first > _FEW and all(event == SIGNAL for event in kept[first:]):
        return (*kept[:first], SendSignals(len(kept) - first))
    return tuple(kept)
