"""What stands in for the flow where a contract has none, and along a journey: what watching has shown of each agent.

It predicts nothing. All that agents send is counted, but for replies and for what they send without a signal.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..bus.nats.protocol import subjects, words
from ..bus.nats.protocol.subscription import Subscription
from ..contract import Contract
from ..contract.keys.signal import is_direct
from ..predict.flow import Flow
from .entries import Message, SeenMessage
from .ids import drawn_ids_in, may_be_an_id, shape_of


def without_ids(name: str, separators: str = ".") -> str:
    """A subject or a path with `*` for each part that may differ from one run to the next."""
    parts = re.split(f"([{separators}])", name)
    return "".join("*" if may_be_an_id(part) else part for part in parts)


def call_name(stub: str, line: str) -> str:
    return f"{stub}: {without_ids(line.partition('?')[0], '/ ')}"


def message_shape(message: SeenMessage) -> tuple[str, str]:
    return without_ids(message.subject), shape_of(message.payload.decode(errors="replace"))


def looks_periodic(message: SeenMessage, shapes: Collection[tuple[str, str]], signals: Iterable[Message]) -> bool:
    """It is like one of an idle fleet's messages, and has no id of a signal."""
    own = _ids_in(message)
    return message_shape(message) in shapes and not any(own & _ids_in(signal) for signal in signals)


def _ids_in(message: SeenMessage) -> frozenset[str]:
    return drawn_ids_in(f"{message.subject} {(message.headers + message.payload).decode(errors='replace')}")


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
    periodic_shapes: frozenset[tuple[str, str]] = frozenset()
    """Of the periodic messages on subjects that signals use too. Such a subject is not `unprompted`."""
    answered: frozenset[str] = frozenset()
    """The subjects on which an agent has answered a request."""
    at_work: frozenset[str] = frozenset()
    """The agents that were seen to publish or call for a signal."""
    sinks: frozenset[str] = frozenset()
    """Those that surely did neither, and wrote to no store."""
    previous_presence: Mapping[str, Presence] = field(default_factory=dict)

    def beside(self, previous: "Habits") -> "Habits":
        """Of a fleet that may run either version."""
        return Habits(
            self.presence,
            self.unprompted | previous.unprompted,
            self.periodic_shapes | previous.periodic_shapes,
            self.answered | previous.answered,
            self.at_work | previous.at_work,
            self.sinks & previous.sinks,
            previous.previous_presence,
        )


class ObservedFlow(Flow):
    has_handlers = False

    def __init__(self, contract: Contract, habits: Habits, retired: Collection[str] = ()) -> None:
        """The agents that are `retired` are bystanders now, and had work in the previous version."""
        super().__init__(contract)
        self.bystanders = self.bystanders.difference(retired)
        self.contract, self.habits = contract, habits
        self.agents = {
            name: agent.model_copy(update={"queue": agent.queue or any(each.queue for each in self._heard_by(name))})
            for name, agent in contract.agents.items()
        }

    def _heard_by(self, agent: str) -> Iterable[Subscription]:
        versions = () if agent in self.bystanders else (self.habits.presence, self.habits.previous_presence)
        shown = (each for presence in versions for each in presence.get(agent, Presence()).subscriptions)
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

    def is_periodic(self, message: SeenMessage, signals: Iterable[Message]) -> bool:
        shapes = self.habits.periodic_shapes
        return bool(shapes) and looks_periodic(message, shapes, signals)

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
        may_be_a_heartbeat = any(subject == heard for subject, _ in self.habits.periodic_shapes)
        return {name: may_be_a_heartbeat or name not in self.habits.sinks for name in readers}

    def is_seen_at_work(self, agent: str) -> bool:
        return agent in self.habits.at_work

    def waits_for(self, agent: str, subject: str) -> bool:
        return all(each.durable for each in self._heard_by(agent) if subjects.covers(each.subject, subject))
