"""Checks that agents publish and subscribe only where the contract says so."""

from collections.abc import Collection, Iterator, Mapping

from ..bus.nats.protocol import subjects
from ..bus.nats.protocol.subscription import Subscription
from ..contract.keys.signal import is_direct
from ..errors import FleetFailure
from ..history.output.text import printable
from ..history.record import History
from ..history.traffic import Kind
from ..predict.flow import Flow
from ..scenario.case import agent_of

Shown = Mapping[str, Collection[Subscription]]
"""The subscriptions of each running instance."""


def check_drift(history: History, shown: Shown) -> None:
    found = list(stray_outputs(history))
    for instance, subscriptions in shown.items():
        if agent_of(instance) not in history.flow.bystanders:
            found += _stray_subscriptions(history, agent_of(instance), subscriptions)
    _require_none(found)


def check_dead_letters(history: History) -> None:
    for letter in history.unexcused_dead_letters()[:1]:
        shown = printable(letter.payload.decode(errors="replace"))[:300]
        raise FleetFailure(
            f"{letter.instance} sent a dead letter on {letter.subject}, though no fault had struck the fleet "
            f"and it had all that it needs: {shown}",
            symptom=f"{agent_of(letter.instance)} sent a dead letter",
        )


def check_queue_groups(flow: Flow, shown: Shown) -> None:
    """What instances do twice may be a charge or a mail, which shows neither on the bus nor in the database."""
    found: list[str] = []
    for name, agent in flow.agents.items():
        instances = [subscriptions for instance, subscriptions in shown.items() if agent_of(instance) == name]
        # A lone instance does no harm. It is held to its word only where no other case will be.
        if len(instances) > 1 or (instances and agent.queue and max(agent.instances) == 1):
            found += _queue_drift(flow, name, instances)
    _require_none(found)


def missing_inputs(flow: Flow, name: str, shown: Collection[Subscription]) -> list[str]:
    """Those that the contract gives the agent, and that it does not read, or not in the way that it says."""

    def is_read(subject: str) -> bool:
        is_durable = flow.agents[name].is_durable_on(subject)
        return any(subjects.covers(s.subject, subject) and (s.durable or not is_durable) for s in shown)

    return [subject for subject in flow.inputs_of[name] if not is_read(subject)]


def _require_none(found: list[str]) -> None:
    if found:
        lines = [f"  {line}" for line in dict.fromkeys(found)]
        raise FleetFailure("The contract and the code have drifted apart:", *lines)


def stray_outputs(history: History) -> Iterator[str]:
    flow = history.flow
    for name, subject in history.outputs:
        if not _is_declared(flow, name, subject) and history.traffic.kind(subject) is not Kind.PLUMBING:
            yield _describe(flow, name, subject)


def _is_declared(flow: Flow, name: str, subject: str) -> bool:
    if any(subject in handler.produces for handler in flow.handlers_of[name]):
        return True
    return subjects.any_covers(flow.requests(flow.needs_of[name]), subject)


def _describe(flow: Flow, name: str, subject: str) -> str:
    for server, agent in flow.agents.items():
        if subjects.any_covers(agent.served, subject):
            return f"{name} sends requests on {subject}, but the contract does not say that it needs {server}"
    declared = ", ".join(produced for handler in flow.handlers_of[name] for produced in handler.produces)
    return (
        f"{name} publishes on {subject}, but the contract says that it produces {declared or 'nothing'}"
        " (a dead letter belongs in on_error, a compensation in otherwise, and periodic traffic in bus.ignore)"
    )


def _stray_subscriptions(history: History, name: str, shown: Collection[Subscription]) -> Iterator[str]:
    flow = history.flow
    inputs, served = flow.inputs_of[name], flow.agents[name].served
    declared = [entry for handler in flow.handlers_of[name] for entry in handler.consumes if not is_direct(entry)]
    for pattern in sorted({subscription.subject for subscription in shown} - {*declared, *served}):
        extra = [s for s in flow.subjects if s not in inputs and subjects.covers(pattern, s)]
        expected = any(subjects.overlap(pattern, other) for other in (*declared, *flow.ignored, *served))
        if extra or not (expected or history.traffic.is_inbox(pattern)):
            also = f" and so gets {', '.join(extra)}" if extra and extra != [pattern] else ""
            said = ", ".join(declared) or "nothing"
            hint = "" if extra else " (a subject that no signal leads to belongs in bus.ignore)"
            yield f"{name} subscribes to {pattern}{also}, but the contract says that it consumes {said}{hint}"


def _queue_drift(flow: Flow, name: str, instances: list[Collection[Subscription]]) -> Iterator[str]:
    agent, inputs = flow.agents[name], flow.inputs_of[name]
    acted_on = [*inputs, *(handler.serves for handler in flow.handlers_of[name] if handler.serves)]
    for subject in acted_on or agent.served:
        durable = agent.is_durable_on(subject) and subject in inputs
        groups = [
            {s.queue for s in own if (s.durable or not durable) and subjects.overlap(s.subject, subject)}
            for own in instances
        ]
        if not all(groups):  # readiness speaks of a missing subscription
            continue
        shared = set.intersection(*groups) - {""}
        if agent.queue and not shared:
            how = "in different queue groups" if all(own - {""} for own in groups) else "without a queue group"
            yield f"{name} subscribes to {subject} {how}, but the contract says queue: true"
        elif acted_on and not agent.queue and shared and all(own == shared for own in groups):
            yield f'the instances of {name} share the queue group "{min(shared)}", but the contract lacks queue: true'
