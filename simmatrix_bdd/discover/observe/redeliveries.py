"""Ends the loop of an agent that hands a message back each time, and says who did that."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from ...bus.nats.protocol import acks
from ...history.output.tracebacks import repeated_traceback
from ...history.record import History
from ...rule_chain import Input, Rule
from ...scenario.case import agent_of

_MOST_DELIVERIES = 30


class RedeliveryLimit(Rule):
    """Drops a message that has come to an instance too often, unless its consumer's `max_deliver` will end that."""

    rank = -1

    def __init__(self, history: History, is_of_the_flow: Callable[[str], bool]) -> None:
        self.marked: Collection[bytes] = ()
        """Payloads that count as the same message also where an agent publishes them anew."""
        self._history, self._is_of_the_flow = history, is_of_the_flow
        self._counts: Counter[object] = Counter()
        self._endless: dict[str, str] = {}
        """By instance, the subject."""

    def on_input(self, coming: Input) -> None:
        seen = coming.seen
        number = acks.message_in(seen.reply) if coming.is_durable else None
        is_marked = seen.payload in self.marked and self._is_of_the_flow(seen.subject)  # a heartbeat may be `{}` too
        payload = (seen.instance, seen.subject, seen.payload) if is_marked else None
        self._counts.update(filter(None, (number, payload)))
        is_redelivered = number and self._counts[number] > 1
        if max(self._counts[number], self._counts[payload]) <= _MOST_DELIVERIES or (
            is_redelivered and self._has_max_deliver(acks.consumer_in(seen.reply))
        ):
            coming.pass_on()
        else:
            self._endless.setdefault(seen.instance, seen.subject)

    def _has_max_deliver(self, consumer: str) -> bool:
        """By what JetStream last said of it to an agent."""
        for delivery in self._history.delivered[::-1]:
            match delivery.json() if not delivery.reply else None:
                case {"stream_name": stream, "name": name, "config": dict(config)} if f"{stream}.{name}" == consumer:
                    return bool(config.get("max_deliver", -1) > 0)
        return False

    def reports(self, what: str, outputs: Mapping[str, str]) -> Iterator[str]:
        for instance, subject in self._endless.items():
            lines = [
                f"{agent_of(instance)} hands {what} on {subject} back without end: it got the same one "
                f"{_MOST_DELIVERIES} times. It should give such a message up, as with term or a max_deliver"
            ]
            if repeated := repeated_traceback(outputs[instance], 2):
                lines += [f"Its traceback: {repeated.error}", *repeated.frames]
            yield "\n    ".join(lines)
