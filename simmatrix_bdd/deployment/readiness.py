"""When an instance is ready: its broker shows subscriptions that cover what the contract says it consumes.

One that others connect to has to listen on its port too. With no flow, it has to show itself as it did when observed.
"""

import re
from collections import Counter
from collections.abc import Collection

from ..backends.base import World
from ..bus.nats.protocol import subjects, words
from ..bus.nats.protocol.subscription import Subscription
from ..bus.nats.stand_in_terms import PLAYING
from ..checks.drift import missing_inputs
from ..contract import Contract
from ..history.observed_flow import ObservedFlow, Presence, without_ids
from ..history.output.watched_lines import ReadyLines, watch_for
from ..history.record import History
from ..predict.flow import flow_of
from ..scenario.case import agent_of


def watch_ready_logs(contract: Contract) -> None:
    """So that such a line is seen wherever in a long output it stands."""
    for agent in contract.agents.values():
        if agent.ready_log:
            watch_for(ReadyLines(agent.ready_log))


def unready(contract: Contract, history: History, world: World, instance: str) -> str | None:
    """What is still awaited of this instance. `contract` is that of its version."""
    name = agent_of(instance)
    agent, shown = contract.agents[name], world.subscriptions(instance)
    flow = history.flow
    is_old = isinstance(flow, ObservedFlow) and flow.contract is not contract
    if isinstance(flow, ObservedFlow) and not agent.bystander:
        seen = flow.habits.previous_presence if is_old else flow.habits.presence
        usual = seen.get(name, Presence(is_connected=name not in contract.listeners))
        if awaited := _lacking(_presence(history, shown, world.is_connected(instance)), usual):
            return awaited
    if not is_old and (awaited := _lacking_for_the_flow(contract, name, shown)):
        return awaited
    if name in contract.listeners and not world.is_listening(instance):
        return f"its port {world.own_port(instance)}, which has to answer on 127.0.0.1 or, in a container, on 0.0.0.0"
    if agent.ready_log:
        output = world.latest_output(instance)
        if PLAYING not in output and not re.search(agent.ready_log, output, re.MULTILINE):
            return f"output that matches /{agent.ready_log}/"
    return None


def _lacking_for_the_flow(contract: Contract, name: str, shown: Collection[Subscription]) -> str | None:
    agent = contract.agents[name]
    if missing := missing_inputs(flow_of(contract), name, shown):
        kind = "a JetStream consumer for" if all(map(agent.is_durable_on, missing)) else "a subscription to"
        return f"{kind} {', '.join(missing)}{_instead(shown)}"
    for pattern in agent.consumes if agent.bystander else agent.served:
        if not any(subjects.overlap(s.subject, pattern) for s in shown):
            return f"a subscription to {pattern}{_instead(shown)}"
    return None


def presence_of(history: History, world: World, instance: str) -> Presence:
    return _presence(history, world.subscriptions(instance), world.is_connected(instance))


def _presence(history: History, shown: Collection[Subscription], is_connected: bool) -> Presence:
    own = [each for each in set(shown) if each.subject == ">" or not history.traffic.is_inbox(each.subject)]
    return Presence(
        Counter(Subscription(without_ids(each.subject), without_ids(each.queue), each.durable) for each in own),
        is_connected,
    )


def _lacking(now: Presence, usual: Presence) -> str | None:
    if usual.is_connected and not now.is_connected:
        return "a connection to the broker, which is at {{ nats_url }}; with none, it needs a port or bystander: true"
    if missing := usual.subscriptions - now.subscriptions:
        names = ", ".join(sorted({each.subject for each in missing}))
        return f"a subscription to {names}, which it had when the fleet was observed"
    return None


def may_be_starting(contract: Contract, world: World, history: History, instance: str) -> bool:
    """Of a bystander that has not shown itself yet, and of which the contract does not say how it would."""
    agent = contract.agents[agent_of(instance)]
    if not agent.bystander or agent.consumes or agent.ready_log or PLAYING in world.latest_output(instance):
        return False
    return not world.subscriptions(instance) and all(message.instance != instance for message in history.published)


def _instead(shown: Collection[Subscription]) -> str:
    own = sorted({s.subject for s in shown if not words.is_inbox(s.subject)})
    return f", which the contract gives it; it subscribes to {', '.join(own) or 'nothing'}"
