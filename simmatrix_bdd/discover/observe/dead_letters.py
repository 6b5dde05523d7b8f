"""Finds what agents publish when they are handed a malformed message."""

from typing import NamedTuple

from ...bus.nats.protocol import subjects
from ...contract.keys.signal import is_direct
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


def reactions_to_malformed(experiments: Experiments) -> list[Reaction]:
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
        for index in range(max(map(len, inputs.values()))):
            for name, own in inputs.items():
                for subject in list(own.values())[index : index + 1]:
                    _hand_over(observer, f"{name}-1", subject)
            until = observer.world.now() + survey.rounds[""].took + experiments.contract.bus.quiet
            while (left := until - observer.world.now()) > 1e-9:
                observer.world.advance(left)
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


def _hand_over(observer: Observer, instance: str, subject: str) -> None:
    world = observer.world
    for payload in _MALFORMED:
        message = observer.history.record_foreign(world.now(), subject, payload)
        if not world.deliver(instance, message):
            world.publish(1, message)
