"""Finds what agents publish when they are handed a malformed message."""

from typing import NamedTuple

from ...bus.nats.protocol import acks, subjects
from ...contract.keys.signal import is_direct
from ...errors import CannotTell, FleetFailure
from ...scenario.case import agent_of
from .experiments import Experiments
from .observer import Observer

_MALFORMED = (b"{}", b'["wrong", "shape"]', b"\xff{not JSON")


class Reaction(NamedTuple):
    agent: str
    input: str
    """The subject of the latest message that it had been handed."""
    output: str
    """A channel."""


def reactions_to_malformed(experiments: Experiments, notes: list[str]) -> list[Reaction]:
    """All agents at once, one input of each at a time. One that dies of it has simply shown no dead letter."""
    trials, survey = experiments.trials, experiments.survey
    inputs: dict[str, dict[str, str]] = {name: {} for name in experiments.contract.agents}
    for turn in (turn for trial in experiments.all_trials() for turn in trial.turns):
        if not is_direct(subject := turn.inputs[0].subject):
            inputs[turn.agent][trials.channel(turn)] = subject
    if not any(inputs.values()):
        return []
    with trials.fresh_fleet() as observer:
        first = len(observer.history.published)
        observer.limit.marked = _MALFORMED
        deployment = observer.fleet.deployment
        deployment.supervised.update(deployment.running)
        try:
            for index in range(max(map(len, inputs.values()))):
                for name, own in inputs.items():
                    for subject in list(own.values())[index : index + 1]:
                        _hand_over(observer, f"{name}-1", subject)
                _await_reactions(observer, survey.rounds[""].took + experiments.contract.bus.quiet)
            survey.finds_slow_background(observer, survey.seen)
        except (FleetFailure, CannotTell) as error:
            notes.append(f"`on_error` may be incomplete: after a malformed message, {error}")
        notes += observer.limit.reports("a malformed message", deployment.outputs())
        found = []
        for message in observer.sent(first):
            handed = [
                delivery.subject
                for delivery in observer.history.delivered
                if delivery.instance == message.instance and delivery.id < message.id
                if not observer.history.traffic.is_inbox(delivery.subject)
            ]
            if handed and subjects.is_valid(message.subject) and not experiments.asked(message):
                found.append(Reaction(agent_of(message.instance), handed[-1], survey.channels.of(message.subject)))
    return list(dict.fromkeys(found))


def _await_reactions(observer: Observer, seconds: float) -> None:
    """Goes on for one who is late, and while a message comes again and again, which the limit on redeliveries ends."""
    deadline = observer.fleet.deployment.time_limit(observer.fleet.contract.bus.timeout)
    unsettled = 0
    while deadline.left():
        observer.idle(seconds)
        deliveries = [acks.message_in(each.reply) for each in observer.durable_deliveries()]
        before, unsettled = unsettled, len(deliveries) - len(observer.answered().intersection(deliveries))
        if unsettled <= before:
            return


def _hand_over(observer: Observer, instance: str, subject: str) -> None:
    world = observer.world
    for payload in _MALFORMED:
        message = observer.history.record_foreign(world.now(), subject, payload)
        if not world.deliver(instance, message):
            world.publish(1, message)
