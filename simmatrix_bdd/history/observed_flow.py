"""What stands in for the flow where a contract has none: the little about each agent that watching has shown.

It predicts nothing. All that agents send is counted, but for replies and for what they send without a signal.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..bus.nats.protocol import subjects, words
from ..bus.nats.protocol.subscription import Subscription
from ..contract import Contract
from ..contract.keys.signal import is_direct
from ..predict.flow import Flow
from .ids import may_be_an_id
from .record import History


def without_ids(name: str, separators: str = ".") -> str:
    """A subject or a path with `*` for each part that may differ from one run to the next."""
    parts = re.split(f"([{separators}])", name)
    return "".join("*" if may_be_an_id(part) else part for part in parts)


def call_name(stub: str, line: str) -> str:
    return f"{stub}: {without_ids(line.partition('?')[0], '/ ')}"


def sent_since(history: History, since: int) -> frozenset[str]:
    """Subjects and calls, as `Habits.unprompted` has them."""
    messages = {m.channel for m in history.counted if m.id > since and m.channel not in history.flow.listeners}
    return frozenset(messages | {call_name(c.exchange.stub, c.exchange.line) for c in history.calls if c.id > since})


@dataclass(frozen=True)
class Presence:
    """How an instance shows itself at its broker, once it has started."""

    subscriptions: Counter[Subscription] = field(default_factory=Counter)
    """Without ids, and without inboxes."""
    is_connected: bool = False

    def __and__(self, other: "Presence") -> "Presence":
        return Presence(self.subscriptions & other.subscriptions, self.is_connected and other.is_connected)


@dataclass(frozen=True)
class Habits:
    presence: Mapping[str, Presence] = field(default_factory=dict)
    """By agent. Empty until the fleet has been watched."""
    unprompted: frozenset[str] = frozenset()
    """The subjects and calls that need no signal, such as heartbeats and greetings."""
    answered: frozenset[str] = frozenset()
    """The subjects on which an agent has answered a request."""
    at_work: frozenset[str] = frozenset()
    """The agents that were seen to publish, call or commit for a signal."""
    sinks: frozenset[str] = frozenset()
    """Those that surely did not."""


class ObservedFlow(Flow):
    def __init__(self, contract: Contract, habits: Habits) -> None:
        super().__init__(contract)
        self.habits = habits
        self.agents = {
            name: agent.model_copy(update={"queue": agent.queue or any(each.queue for each in self._heard_by(name))})
            for name, agent in contract.agents.items()
        }

    def _heard_by(self, agent: str) -> Iterable[Subscription]:
        presence = self.habits.presence.get(agent, Presence())
        shown = () if agent in self.bystanders else presence.subscriptions
        return (each for each in shown if not self.ignores(each.subject))

    @cached_property
    def inputs_of(self) -> dict[str, tuple[str, ...]]:
        """Here they may have wildcards."""
        return {name: tuple(sorted({each.subject for each in self._heard_by(name)})) for name in self.agents}

    def channel_of(self, subject: str, sender: str | None = None) -> str:
        return subject if subject in self.listeners or is_direct(subject) else without_ids(subject)

    def ignores(self, subject: str) -> bool:
        is_unprompted = subject not in self.listeners and self.channel_of(subject) in self.habits.unprompted
        return is_unprompted or super().ignores(subject)

    def ignores_call(self, stub: str, line: str) -> bool:
        return call_name(stub, line) in self.habits.unprompted

    def serves(self, subject: str) -> bool:
        return self.channel_of(subject) in self.habits.answered

    def counts(self, subject: str) -> bool:
        return not words.is_for_the_server(subject) and not is_direct(subject)

    def input_name(self, agent: str, subject: str) -> str:
        return self.channel_of(subject) if subjects.any_covers(self.inputs_of[agent], subject) else ""

    def may_answer(self, agent: str, taken: str, sent: str) -> bool:
        return True

    def may_lead_to(self, agent: str, first: str, second: str) -> bool:
        return True

    def readers_of(self, channel: str) -> dict[str, bool]:
        heard = without_ids(channel)
        readers = [name for name, patterns in self.inputs_of.items() if subjects.any_covers(patterns, heard)]
        return {name: name not in self.habits.sinks for name in readers}

    def is_seen_at_work(self, agent: str) -> bool:
        return agent in self.habits.at_work

    def waits_for(self, agent: str, subject: str) -> bool:
        return all(each.durable for each in self._heard_by(agent) if subjects.covers(each.subject, subject))
