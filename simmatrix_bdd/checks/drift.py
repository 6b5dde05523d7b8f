"""Checks that agents publish and subscribe only where the contract says so."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ..bus.nats.protocol import subjects, words
from ..bus.nats.protocol.subscription import Subscription
from ..contract.keys.signal import is_direct
from ..contract.problems import dotted
from ..errors import FleetFailure
from ..history.ids import possible_ids_in
from ..history.output.text import printable
from ..history.record import History
from ..history.traffic import Kind
from ..predict.flow import Flow, Handler, reaches
from ..scenario.case import agent_of
from .advice import UPDATE, as_value, change_of, change_of_produces, if_code_is_right

Shown = Mapping[str, Collection[Subscription]]
"""The subscriptions of each running instance."""


class Drift(NamedTuple):
    seen: str
    change: str
    """What would make the contract say so."""


def check_drift(history: History, shown: Shown) -> None:
    found = [_output_drift(history, name, subject) for name, subject in stray_outputs(history)]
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
    found: list[Drift] = []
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


def advice_on_missing_inputs(flow: Flow, name: str, shown: Collection[Subscription]) -> list[str]:
    """For an instance that is not ready. Empty if it has all its subscriptions, or none, as when it hangs."""
    patterns = sorted({s.subject for s in shown if not words.is_plumbing(s.subject)})
    missing, agent = missing_inputs(flow, name, shown), flow.agents[name]
    known = [*_declared_inputs(flow, name), *agent.served]
    unknown = [
        pattern for pattern in patterns if pattern not in known and not subjects.any_covers(flow.ignored, pattern)
    ]
    unheard = [subject for subject in missing if not subjects.any_covers(patterns, subject)]
    changes = []
    for handler in flow.handlers_of[name]:
        if gone := [entry for entry in handler.consumes if any(reaches(subject, entry) for subject in unheard)]:
            is_left = unknown or len(gone) < len(handler.consumes) or not agent.handlers
            where = (*handler.where, "consumes") if is_left else handler.where
            changes.append(change_of(where, handler.keys.consumes, gone, unknown))
    if changes and set(unheard) & set(flow.signal_subjects) and len(unknown) == 1:
        changes.append(f"set the signal's subject to {unknown[0]}")
    elif changes and (new := [p for p in unknown if not any(subjects.overlap(p, s) for s in flow.subjects)]):
        changes.append(f"say who produces {as_value(new)}")
    if unheard != missing:
        durable = [each for each in flow.inputs_of[name] if agent.is_durable_on(each) and each not in missing]
        key = f"agents.{name}.durable"
        changes.append(f"set {key} to [{', '.join(durable)}]" if durable else f"remove {key}")
    for server in flow.servers:
        if server.agent == name and server.serves and not any(subjects.overlap(p, server.serves) for p in patterns):
            changes.append(change_of((*server.where, "serves"), [], new=unknown[:1]))
    return [f"{if_code_is_right(', and '.join(changes))} {UPDATE}"] if changes and patterns else []


def _require_none(found: list[Drift]) -> None:
    if found:
        lines = []
        for change in dict.fromkeys(drift.change for drift in found):
            lines += [f"  {drift.seen}" for drift in dict.fromkeys(found) if drift.change == change]
            lines.append(f"    {if_code_is_right(change)}")
        raise FleetFailure("The contract and the code have drifted apart:", *lines, UPDATE)


def stray_outputs(history: History) -> Iterator[tuple[str, str]]:
    """Each agent and subject."""
    for name, subject in history.outputs:
        if not _is_declared(history.flow, name, subject) and history.traffic.kind(subject) is not Kind.PLUMBING:
            yield name, subject


def _is_declared(flow: Flow, name: str, subject: str) -> bool:
    if any(subject in handler.produces for handler in flow.handlers_of[name]):
        return True
    return subjects.any_covers(flow.requests(flow.needs_of[name]), subject)


def _output_drift(history: History, name: str, subject: str) -> Drift:
    flow, handler = history.flow, _sender(history, name, subject)
    where = handler.where if handler else ("agents", name)
    if server := _answerer(history, subject):
        served = flow.agents[server].served
        need = next((each for each in served if subjects.covers(each, subject)), subject)
        need = need if set(served) - {need} else server
        return Drift(
            f"{name} sends requests on {subject}, but the contract does not say that it needs {server}",
            change_of((*where, "needs"), (handler.keys if handler else flow.agents[name]).needs, new=[need]),
        )
    declared = ", ".join(produced for handler in flow.handlers_of[name] for produced in handler.produces)
    strays = [each for sender, each in stray_outputs(history) if sender == name and not _answerer(history, each)]
    new = list(dict.fromkeys(_with_stars(each) for each in strays if _sender(history, name, each) is handler))
    change = change_of((*where, "produces"), [], new=new)
    if handler and handler.needs and name in history.excused:
        change = f"add {as_value(new)} to {dotted((*where, 'otherwise'))}"
    elif handler:
        change = change_of_produces(handler, _unsent(history, handler), new)
    elif flow.handlers_of[name][1:]:
        change = f"add {as_value(new)} to the produces of one of agents.{name}.handlers"
    return Drift(
        f"{name} publishes on {subject}, but the contract says that it produces {declared or 'nothing'}"
        " (a dead letter belongs in on_error, a compensation in otherwise, and periodic traffic in bus.ignore)",
        change,
    )


def _server_of(flow: Flow, subject: str) -> str | None:
    return next((name for name, agent in flow.agents.items() if subjects.any_covers(agent.served, subject)), None)


def _answerer(history: History, subject: str) -> str | None:
    """The agent that serves it, by the contract or else in fact."""
    inboxes = {message.reply for message in history.published if message.subject == subject}
    replying = (agent_of(message.instance) for message in history.published if message.subject in inboxes)
    return _server_of(history.flow, subject) or next(replying, None)


def _with_stars(subject: str) -> str:
    return ".".join("*" if possible_ids_in(token.encode(errors="replace")) else token for token in subject.split("."))


def _sender(history: History, name: str, subject: str) -> Handler | None:
    """The handler of the input that it was working on, or else of its latest. `None` if several take that."""
    handlers = history.flow.handlers_of[name]
    if len(handlers) == 1:
        return handlers[0]
    message = next(each for each in history.published if each.channel == subject and agent_of(each.instance) == name)
    inputs = [d for d in history.delivered if d.instance == message.instance and d.id < message.id]
    inputs = [d for d in inputs if any(handler.takes(d.channel) for handler in handlers)]
    for cause in [each for each in inputs if each.id == message.cause] or inputs[-1:]:
        takers = [handler for handler in handlers if handler.takes(cause.channel)]
        takers = takers if len(takers) == 1 else [h for h, _ in history.inputs.triggered(cause)]
        takers = takers if len(takers) == 1 else [handler for handler in takers if _unsent(history, handler)]
        return takers[0] if len(takers) == 1 else None
    return None


def _unsent(history: History, handler: Handler) -> list[str]:
    """What was due for its inputs, and never came."""
    plans = [plan for d in history.delivered for own, plan in history.inputs.triggered(d) if own is handler]
    due = [subject for subject in handler.produces if any(plan.due_on(subject) for plan in plans)]
    return [subject for subject in due if (handler.agent, subject) not in history.outputs]


def _declared_inputs(flow: Flow, name: str) -> list[str]:
    return [entry for handler in flow.handlers_of[name] for entry in handler.consumes if not is_direct(entry)]


def _stray_subscriptions(history: History, name: str, shown: Collection[Subscription]) -> Iterator[Drift]:
    flow = history.flow
    inputs, served, declared = flow.inputs_of[name], flow.agents[name].served, _declared_inputs(flow, name)
    for pattern in sorted({subscription.subject for subscription in shown} - {*declared, *served}):
        extra = [s for s in flow.subjects if s not in inputs and subjects.covers(pattern, s)]
        expected = any(subjects.overlap(pattern, other) for other in (*declared, *flow.ignored, *served))
        if extra or not (expected or history.traffic.is_inbox(pattern)):
            also = f" and so gets {', '.join(extra)}" if extra and extra != [pattern] else ""
            said = ", ".join(declared) or "nothing"
            seen = f"{name} subscribes to {pattern}{also}, but the contract says that it consumes {said}"
            yield Drift(seen, _change_for_subscription(history, name, pattern, is_in_flow=bool(extra)))


def _change_for_subscription(history: History, name: str, pattern: str, *, is_in_flow: bool) -> str:
    flow, handlers = history.flow, history.flow.handlers_of[name]
    handed = [d for d in history.delivered if agent_of(d.instance) == name and subjects.covers(pattern, d.subject)]
    if _server_of(flow, pattern) or (not is_in_flow and any(words.awaits_an_answer(each.reply) for each in handed)):
        return f"add a handler that serves {pattern} to agents.{name}.handlers"
    if not is_in_flow and not handed:
        return f"{change_of(('bus', 'ignore'), flow.ignored, new=[pattern])}, as no signal leads there"
    for handler in handlers:
        narrower = [entry for entry in handler.consumes if not is_direct(entry) and subjects.covers(pattern, entry)]
        if handler.consumes and (narrower or len(handlers) == 1):
            change = change_of((*handler.where, "consumes"), handler.keys.consumes, narrower, [pattern])
            return change if narrower else f"{change}, or give that subject a handler of its own"
    return f"add a handler that consumes {pattern} to agents.{name}.handlers"


def _queue_drift(flow: Flow, name: str, instances: list[Collection[Subscription]]) -> Iterator[Drift]:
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
            seen = f"{name} subscribes to {subject} {how}, but the contract says queue: true"
            yield Drift(seen, f"remove agents.{name}.queue")
        elif acted_on and not agent.queue and shared and all(own == shared for own in groups):
            seen = f'the instances of {name} share the queue group "{min(shared)}", but the contract lacks queue: true'
            yield Drift(seen, f"set agents.{name}.queue to true")
