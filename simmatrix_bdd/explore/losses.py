"""Finds the inputs that a fleet may rightly lose: those on core NATS in the middle of which an instance was ended.

A run with such a loss, and no other trouble, gives a further right outcome. Other troubles may have repeated or
reordered the inputs, so an input is known there by its signal, and not by its number.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ..contract.keys.signal import DIRECT
from ..errors import PointMissed
from ..faults.effects import Interruption
from ..faults.gate import Gate, all_gates
from ..faults.troubles.lose import Lose
from ..fleet.simfleet import SimFleet
from ..history.entries import Delivery
from ..history.record import History
from ..rule_chain import Input
from ..scenario.case import agent_of
from ..scenario.events import SendSignal
from .references import Received, inputs_in


class Interrupted(NamedTuple):
    agent: str
    subject: str
    signal: int | None
    """The one that it follows from, counted from 0, where that is known."""
    n: int | None
    """Its number, counted from the first signal, where nothing else has happened that could have shifted it."""
    is_repeat: bool


def interrupted_inputs(fleet: SimFleet) -> Iterator[Interrupted]:
    """Those that may be lost. A signal that was accepted may not."""
    history = fleet.history
    numbers: dict[int | None, int] = {signal.id: number for number, signal in enumerate(history.signals)}
    inboxes = {signal.reply for signal in history.signals if signal.reply}
    is_alone = sum(not isinstance(action.event, SendSignal) for action in history.actions) == 1
    for gate in all_gates(fleet.deployment):
        if not isinstance(trouble := gate.trouble, Interruption) or not (point := trouble.point(gate)):
            continue
        if not (delivery := _delivery_of(point, gate, history)):
            raise PointMissed(f"the input never reached {point.instance}: {trouble.sentence()}")
        answer = history.answers.get(delivery.signal or 0)
        is_accepted = (point.subject == DIRECT or point.seen.reply in inboxes) and answer and answer.accepted
        if point.is_durable or is_accepted:
            continue
        n = next((each.n for each in inputs_in(fleet) if each.id == delivery.id), None) if is_alone else None
        yield Interrupted(gate.agent, point.subject, numbers.get(delivery.signal), n, _is_repeat(delivery, history))


def possible_losses(
    interrupted: Sequence[Interrupted], usual: Sequence[Received], order: Sequence[int]
) -> Iterator[tuple[Lose, ...]]:
    """Each way to lose some of them. `usual` are the inputs of an undisturbed run, whose signals had that `order`."""
    choices = [[None, *_losses_of(lost, usual, order)] for lost in interrupted]
    ways = (tuple(dict.fromkeys(filter(None, chosen))) for chosen in product(*choices))
    return filter(None, dict.fromkeys(ways))


def _losses_of(lost: Interrupted, usual: Sequence[Received], order: Sequence[int]) -> list[Lose]:
    """One for each usual input that it may be. To lose the repeat of a signal's only input would change nothing."""
    alike = [each for each in usual if (each.agent, each.subject) == (lost.agent, lost.subject)]
    if lost.n:
        alike = [each for each in alike if each.n == lost.n]
    else:
        alike = [each for each in alike if lost.signal in (None, order[each.signal])]
        if lost.is_repeat and len(alike) == 1:
            return []
    return [Lose(each.agent, each.n, each.subject) for each in alike]


def _delivery_of(point: Input, gate: Gate, history: History) -> Delivery | None:
    """It is the first like it once the trouble struck, since later ones waited."""
    key = point.instance, point.seen.subject, point.seen.payload
    later = history.delivered[gate.deliveries_before_strike :]
    return next((each for each in later if (each.instance, each.subject, each.payload) == key), None)


def _is_repeat(delivery: Delivery, history: History) -> bool:
    """The agent had the same bytes for the same signal before."""
    own = (each for each in history.delivered if agent_of(each.instance) == agent_of(delivery.instance))
    key = delivery.subject, delivery.payload, delivery.signal
    return any(each.id < delivery.id and (each.subject, each.payload, each.signal) == key for each in own)
