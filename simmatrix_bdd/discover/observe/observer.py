"""Observes a fleet that has no flow yet: what it sends and stores, and when it has come to rest."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...bus.nats.protocol import subjects
from ...bus.nats.protocol.subscription import Subscription
from ...deployment.deployment import Condition, never
from ...deployment.settling import Calm, settle
from ...errors import CannotTell, OutOfTime
from ...fleet.simfleet import SimFleet
from ...history.entries import Message
from ...history.tables import Place
from ...history.traffic import Kind
from .tables import Rows, read_rows

_SHORTEST_POLL = 0.02


@dataclass
class Background:
    """What goes on without a signal."""

    subjects: list[str]
    tables: set[Place] = field(default_factory=set)


class Observer:
    def __init__(self, fleet: SimFleet, background: Background) -> None:
        self.fleet, self.history, self.world, self.background = fleet, fleet.history, fleet.world, background

    def subscriptions(self, agent: str) -> list[Subscription]:
        shown = set(self.world.subscriptions(f"{agent}-1"))
        return sorted((s for s in shown if s.subject == ">" or not self.history.traffic.is_inbox(s.subject)), key=repr)

    def sent(self, first: int = 0) -> list[Message]:
        """Without replies, periodic traffic and calls of the server's own APIs."""
        return [
            message
            for message in self.history.published[first:]
            if self.history.traffic.kind(message.subject) is not Kind.PLUMBING
            and not subjects.any_covers(self.background.subjects, message.subject)
        ]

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
            busy = calm.latest_subject or "a store or a stub"
            raise CannotTell(
                f"the fleet does not come to rest: {busy} keeps changing. If periodic, see bus.ignore"
            ) from None
        return calm.since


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
