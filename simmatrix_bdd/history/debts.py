"""Works out what agents still owe for the messages that they were handed.

Under a fault the oracle cannot say what reaches whom. But a handler that did get an intact message has to act on it.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from ..bus.nats.protocol import acks
from ..predict.flow import Handler
from ..predict.plans import HandlerPlan
from .entries import Delivery
from .record import History
from .traffic import Kind


def owes_messages(history: History, instances: Collection[str], *, needs_are_met: bool = False) -> bool:
    return any(
        not history.inputs.is_answered(delivery, emission.product.subject)
        for delivery, _, plan in _jobs(history, instances, needs_are_met)
        for emission in plan.usual
    )


def records_due(history: History, instances: Collection[str], *, needs_are_met: bool = False) -> Counter[str]:
    """By type, for all that these instances were handed since they last started."""
    jobs = _jobs(history, instances, needs_are_met)
    distinct = {(d.instance, d.cause, handler): plan.stores for d, handler, plan in jobs}
    due: Counter[str] = Counter()
    for (_, _, handler), count in distinct.items():
        due[handler.type] += count
    return +due


def _jobs(
    history: History, instances: Collection[str], needs_are_met: bool
) -> Iterator[tuple[Delivery, Handler, HandlerPlan]]:
    owing = history.inputs.triggered if needs_are_met else history.inputs.bound
    for instance in instances:
        for delivery in history.inputs.of(instance):
            for handler, plan in owing(delivery):
                yield delivery, handler, plan


def unanswered(history: History) -> list[Delivery]:
    """Of each JetStream message, the latest delivery, unless an agent has acknowledged it or given it up."""
    answered = {message.subject for message in history.published if acks.effect_of(message.subject, message.payload)}
    latest = {acks.message_in(each.reply): each for each in history.delivered if acks.is_ack_subject(each.reply)}
    return [delivery for delivery in latest.values() if delivery.reply not in answered]


def unanswered_in_the_flow(history: History) -> list[Delivery]:
    """Without periodic messages, and what an agent only watches."""
    of_the_flow = (each for each in unanswered(history) if history.traffic.kind(each.subject) is Kind.FLOW)
    return [each for each in of_the_flow if not history.is_periodic(each)]


def open_calls(history: History, instances: Collection[str]) -> list[Delivery]:
    """The deliveries for which a handler has to ask another agent on the bus, and has not yet published its output."""
    inputs = history.inputs
    return [
        delivery
        for instance in instances
        for delivery in inputs.of(instance)
        for handler, _ in inputs.triggered(delivery)
        if history.flow.requests(handler.needs)
        if not any(inputs.is_answered(delivery, subject) for subject in handler.produces)
    ]
