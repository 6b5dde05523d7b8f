"""Finding causes where a backend cannot see them: from the ids in payloads, and then from order.

Only the in-process backend knows which message a delivery is, and which delivery an agent was handling. A real broker
shows bytes going in and bytes coming out.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial

from ..predict.flow import Flow, Handler
from ..predict.plans import BadExpression, HandlerPlan
from ..scenario.case import agent_of
from .entries import Delivery, Message, SeenMessage
from .ids import possible_ids_of
from .traffic import Traffic

_INPUTS_KEPT = 256


class SentMessages:
    """Tells which message a delivery is. Its bytes narrow that down, and order decides among those that are left."""

    def __init__(self) -> None:
        self._alike: dict[tuple[str, bytes], list[Message]] = defaultdict(list)
        self._taken: set[tuple[int, str]] = set()

    def add(self, message: Message) -> None:
        self._alike[message.subject, message.payload].append(message)

    def find(self, delivery: SeenMessage, taker: str, *, since: float) -> Message | None:
        """`taker` gets each message once. One from before `since` that it never got was most likely lost."""
        alike = self._alike.get((delivery.subject, delivery.payload), [])[-_INPUTS_KEPT:]
        new = [message for message in alike if (message.id, taker) not in self._taken]
        recent = [message for message in new if message.time >= since]
        found = next(iter(recent or new or alike[-1:]), None)
        if found:
            self._taken.add((found.id, taker))
        return found


class Inputs:
    """What each instance was handed since it started, and what it has answered."""

    def __init__(self, flow: Flow, traffic: Traffic) -> None:
        self._flow, self._traffic = flow, traffic
        self._handed: dict[str, deque[Delivery]] = defaultdict(partial(deque, maxlen=_INPUTS_KEPT))
        self._answers: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        self._names: dict[int | None, str] = {}
        self._ids: dict[int, set[bytes]] = {}
        self._jobs: dict[tuple[str, str, str], list[tuple[Handler, HandlerPlan]]] = {}
        """By instance, channel and the signal's name."""

    def add_signal(self, signal: Message, name: str) -> None:
        self._names[signal.id] = name

    def add(self, delivery: Delivery) -> None:
        self._handed[delivery.instance].append(delivery)

    def forget(self, instance: str) -> None:
        self._handed.pop(instance, None)

    def of(self, instance: str) -> tuple[Delivery, ...]:
        return tuple(self._handed.get(instance, ()))

    def answer(self, message: SeenMessage, handling: Delivery | None) -> Delivery | None:
        """The delivery that this message answers. `handling` is the one that the backend saw the agent work on."""
        cause = self._confirmed(message, handling) if handling else None
        cause = cause or self._likeliest(message, handling)
        if cause:
            self._answers[cause.instance, cause.cause or cause.id][self._channel(message)] += 1
        return cause

    def _channel(self, message: SeenMessage) -> str:
        return self._traffic.channel(message.subject, agent_of(message.instance))

    def answers(self, delivery: Delivery) -> Collection[str]:
        """The channels on which the instance has published or called for that message."""
        return self._answers.get((delivery.instance, delivery.cause or delivery.id), ())

    def is_answered(self, delivery: Delivery, channel: str) -> bool:
        """As often as is due."""
        sent = self._answers[delivery.instance, delivery.cause or delivery.id][channel]
        return bool(sent) and sent >= sum(plan.due_on(channel) for _, plan in self.triggered(delivery))

    def _confirmed(self, message: SeenMessage, handling: Delivery) -> Delivery | None:
        """Code that runs for one delivery may work for another: a batch writer does, and a handler with a backlog."""
        channel = self._channel(message)
        if self.is_answered(handling, channel):
            return None
        if all(delivery.signal == handling.signal for delivery in self._handed[message.instance]):
            return handling
        waiting = [delivery for delivery in self._candidates(message) if not self.is_answered(delivery, channel)]
        return self._sharing_most_ids(message, [handling, *waiting])[0]

    def triggered(self, delivery: Delivery) -> list[tuple[Handler, HandlerPlan]]:
        """The handlers that this delivery sets off, whatever else comes or fails to come, with what they are to do."""
        if delivery.disturbed or delivery.signal is None:
            return []
        key = delivery.instance, delivery.channel, self._names[delivery.signal]
        if key not in self._jobs:
            self._jobs[key] = list(self._find_jobs(*key))
        return self._jobs[key]

    def _find_jobs(self, instance: str, channel: str, signal: str) -> Iterator[tuple[Handler, HandlerPlan]]:
        for handler in self._flow.listeners.get(channel, ()):
            if handler.agent == agent_of(instance) and not handler.remembers and not handler.window:
                with suppress(BadExpression):  # by the contract, this signal does not come here
                    if (plan := self._flow.plan(handler, signal)).acts:
                        yield handler, plan

    def bound(self, delivery: Delivery) -> Iterator[tuple[Handler, HandlerPlan]]:
        """Those of them whose output depends on no other agent."""
        return ((handler, plan) for handler, plan in self.triggered(delivery) if not handler.needs)

    def _is_owed(self, delivery: Delivery, channel: str) -> bool:
        is_bound = any(plan.due_on(channel) for _, plan in self.bound(delivery))
        return is_bound and not self.is_answered(delivery, channel)

    def _likeliest(self, message: SeenMessage, handling: Delivery | None) -> Delivery | None:
        candidates = self._sharing_most_ids(message, self._candidates(message))
        owed = (delivery for delivery in candidates if self._is_owed(delivery, self._channel(message)))
        if oldest_owed := next(owed, None):
            return oldest_owed
        return candidates[-1] if candidates and handling not in candidates else handling

    def _sharing_most_ids(self, message: SeenMessage, deliveries: list[Delivery]) -> list[Delivery]:
        if len(deliveries) < 2:
            return deliveries
        own = possible_ids_of(message, self._channel(message))
        shared = [len(own & self._ids_of(delivery)) for delivery in deliveries]
        most = max(shared)
        return [delivery for delivery, count in zip(deliveries, shared, strict=True) if count == most]

    def _candidates(self, message: SeenMessage) -> list[Delivery]:
        handed, flow = self._handed.get(message.instance, ()), self._flow
        if requests := [delivery for delivery in handed if delivery.reply == message.subject]:
            return requests
        name, sent = agent_of(message.instance), self._channel(message)
        causes = {taken for taken in {delivery.channel for delivery in handed} if flow.may_answer(name, taken, sent)}
        return [delivery for delivery in handed if delivery.channel in causes]

    def _ids_of(self, delivery: Delivery) -> set[bytes]:
        if delivery.id not in self._ids:
            self._ids[delivery.id] = possible_ids_of(delivery, delivery.channel)
        return self._ids[delivery.id]
