"""Observes a fleet that has no flow yet: what it sends and stores, and when it has come to rest."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...bus.nats.protocol import acks, subjects
from ...bus.nats.protocol.subscription import Subscription
from ...deployment.deployment import Condition, never
from ...deployment.settling import Calm, settle
from ...errors import CannotTell, OutOfTime
from ...fleet.simfleet import SimFleet
from ...history.entries import Delivery, Message, SeenMessage
from ...history.ids import possible_ids_in
from ...history.output.text import last_output
from ...history.tables import Place
from ...history.traffic import Kind
from .redeliveries import RedeliveryLimit
from .tables import Rows, read_rows

_SHORTEST_POLL = 0.02
_ACK_POLL = 0.5


@dataclass
class Background:
    """What goes on without a signal."""

    subjects: list[str]
    tables: set[Place] = field(default_factory=set)


class Observer:
    def __init__(self, fleet: SimFleet, background: Background) -> None:
        self.fleet, self.history, self.world, self.background = fleet, fleet.history, fleet.world, background
        self.limit = RedeliveryLimit(fleet.history, self.is_of_the_flow)
        fleet.deployment.chain.add(self.limit)
        self._overdue: set[str] = set()
        """The consumers of which an acknowledgement was awaited in vain."""

    def subscriptions(self, agent: str) -> list[Subscription]:
        shown = set(self.world.subscriptions(f"{agent}-1"))
        return sorted((s for s in shown if s.subject == ">" or not self.history.traffic.is_inbox(s.subject)), key=repr)

    def sent(self, first: int = 0) -> list[Message]:
        """Without replies, periodic traffic and calls of the server's own APIs."""
        return [message for message in self.history.published[first:] if self.is_of_the_flow(message.subject)]

    def is_of_the_flow(self, subject: str) -> bool:
        is_plumbing = self.history.traffic.kind(subject) is Kind.PLUMBING
        return not is_plumbing and not subjects.any_covers(self.background.subjects, subject)

    def durable_deliveries(self) -> list[Delivery]:
        return [d for d in self.history.delivered if acks.is_ack_subject(d.reply) and self.is_of_the_flow(d.subject)]

    def answered(self) -> set[tuple[str, str]]:
        """The JetStream messages that an agent has acknowledged, given up or handed back."""
        answers = (m for m in self.history.published if acks.is_ack_subject(m.subject))
        return {acks.message_in(m.subject) for m in answers if not m.payload.startswith(acks.IN_PROGRESS)}

    def await_acks(self) -> bool:
        """An agent that fetches in batches sees a delivery only once its fetch has timed out. True if one was due."""

        def owing() -> set[str]:
            owed = {acks.message_in(each.reply) for each in self.durable_deliveries()} - self.answered()
            return {consumer for consumer, _ in owed} - self._overdue

        deadline, was_due = self.fleet.deployment.time_limit(self.fleet.contract.bus.timeout), False
        while owing() and self.world.awaits_ack():  # a consumer may want no acks, or one for many messages
            was_due = True
            if not deadline.left():
                self._overdue |= owing()
            self.fleet.wait(lambda: not owing(), _ACK_POLL)
        return was_due

    def unprompted(self) -> list[Message]:
        """What may be periodic: it came well after its sender's inputs, and has no id of theirs or of a signal's."""
        inputs = [each for each in self.history.delivered if self.is_of_the_flow(each.subject)]
        quiet = self.fleet.contract.bus.quiet

        def is_prompted(message: Message) -> bool:
            own = [each for each in inputs if each.instance == message.instance and each.id < message.id]
            if own and message.time - own[-1].time < quiet:
                return True
            return any(_ids(message) & _ids(each) for each in (*self.history.signals, *own))

        return [message for message in self.sent() if not is_prompted(message)]

    def rows(self) -> Rows:
        found = read_rows(self.fleet.contract, self.world.stores)
        return {place: rows for place, rows in found.items() if place not in self.background.tables}

    def idle(self, seconds: float) -> None:
        self.fleet.deployment.idle(seconds)

    def await_answer(self) -> None:
        self.fleet.wait(lambda: not self.fleet.deployment.signals.is_answer_due(None))

    def rest(self, seconds: Callable[[], float], unless: Condition = never) -> float:
        """Waits until nothing has changed for so many `seconds`. Returns when the last change was."""
        calm = _Rest(self, seconds)
        try:
            settle(self.fleet.deployment, calm=calm, unless=unless)
        except OutOfTime:
            busy = f"{calm.latest_subject or 'a store or a stub'} keeps changing"
            raise CannotTell(f"the fleet does not come to rest: {busy}. {self._cause_of_unrest()}") from None
        return calm.since

    def _cause_of_unrest(self) -> str:
        deliveries = self.durable_deliveries()
        numbers = [acks.message_in(each.reply) for each in deliveries]
        if not numbers or numbers.count(numbers[-1]) < 2:
            return "If periodic, see bus.ignore"
        instance, subject = deliveries[-1].instance, deliveries[-1].subject
        output = last_output(self.fleet.output(instance))
        return f"JetStream keeps delivering one message on {subject} to {instance}, for want of an ack. {output}"


def _ids(message: SeenMessage) -> set[bytes]:
    return possible_ids_in(message.subject.encode(errors="replace") + b" " + message.payload)


class _Rest(Calm):
    """No flow says what to look at, so it is every message, call and row that does not go on without a signal."""

    def __init__(self, observer: Observer, seconds: Callable[[], float]) -> None:
        self.latest_subject = ""
        """Where the latest change was a message."""
        self._observer, self._wanted = observer, seconds
        self._first, self._sent = len(observer.history.published), 0
        super().__init__(observer.fleet.deployment, seconds())

    def activity(self) -> object:
        observer = self._observer
        return len(observer.sent(self._first)), len(observer.history.taken_calls()), observer.rows()

    def interval(self) -> float:
        """Short, since it matters when a row was written."""
        return max(_SHORTEST_POLL, (self.deployment.world.now() - self.since) / 20)

    def is_broken(self) -> bool:
        if not super().is_broken():
            return False
        new = self._observer.sent(self._first)[self._sent :]
        self._sent += len(new)
        self.latest_subject, self.since = (new[-1].subject, new[-1].time) if new else ("", self.since)
        self.seconds = self._wanted()
        return True
