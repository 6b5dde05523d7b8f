"""No message is published twice by one instance or queue group, nor delivered to one more often than it was sent.

The copies that a fault makes, and all that follows from them, are not the fleet's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...errors import FleetFailure, Skip
from ...history.entries import Delivery, Effect, Message
from ...history.ids import possible_ids_in
from ...predict.flow import flow_of, require_flow
from ...scenario.case import agent_of
from ...scenario.events import Cut
from .view import View


class NoDuplicates:
    def __init__(self, key: str | None = None) -> None:
        """`key` is the JSON field that identifies a message. Without it, the whole payload does."""
        self.key = key

    def _identity(self, message: Effect) -> object:
        body = message.json() if self.key else None
        return str(body[self.key]) if isinstance(body, dict) and self.key in body else message.payload

    def check(self, view: View) -> str:
        require_flow(view.contract, "telling a duplicate from a second message")
        if not view.messages and not view.deliveries:
            raise Skip("no message was published or delivered")
        own = [message for message in view.messages if not message.disturbed]
        if found := [*self._published_twice(view, own), *_handed_twice(view)]:
            raise FleetFailure("\n".join(dict.fromkeys(found)))
        return f"{len(own)} messages, each once"

    def _published_twice(self, view: View, messages: list[Message]) -> Iterator[str]:
        alike: dict[tuple[str, str, object], list[Message]] = defaultdict(list)
        for message in messages:
            alike[_actor(view, message), message.subject, self._identity(message)].append(message)
        for (actor, subject, _), equal in alike.items():
            if flow_of(view.contract).may_repeat(agent_of(equal[0].instance), equal[0].channel):
                continue  # two items may be alike, and a retry is the same message again; the counts decide
            if (times := self._times_sent(view, equal)) > 1:
                yield f"{actor} published the same message on {subject} {times} times"

    def _times_sent(self, view: View, equal: list[Message]) -> int:
        """Answers to different messages are rightly equal if those were equal too, or if nothing identifies them."""
        inputs = [view.cause_of(message) for message in equal]
        has_identity = self.key is not None or possible_ids_in(equal[0].payload)
        if has_identity and len({self._identity(delivery) if delivery else None for delivery in inputs}) > 1:
            return len(equal)
        return max(Counter(delivery and delivery.cause for delivery in inputs).values())


def _actor(view: View, effect: Effect) -> str:
    name = agent_of(effect.instance)
    return name if view.contract.agents[name].queue else effect.instance


def _handed_twice(view: View) -> Iterator[str]:
    """A redelivery after a stop or a fault is the harness's doing, and so is a signal on both sides of a cut."""
    handed: dict[tuple[str, int], list[Delivery]] = defaultdict(list)
    for delivery in view.deliveries:
        if delivery.cause and not delivery.disturbed and delivery.reply not in view.refused:
            handed[_actor(view, delivery), delivery.cause].append(delivery)
    for (actor, _), deliveries in handed.items():
        first, listeners = deliveries[0], flow_of(view.contract).listeners[deliveries[0].channel]
        handlers = sum(handler.agent == agent_of(first.instance) for handler in listeners)
        is_split = len({d.instance for d in deliveries}) > 1 and any(isinstance(a.event, Cut) for a in view.events)
        if len(deliveries) > max(1, handlers) and view.was_left_alone(first, deliveries[-1]) and not is_split:
            yield f"{actor} was handed the same message on {first.subject} {len(deliveries)} times"


VALIDATOR = NoDuplicates
