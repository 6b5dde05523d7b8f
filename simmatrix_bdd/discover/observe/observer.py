"""A running fleet of which nothing is known: what it has sent and stored, and whether it has come to rest."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ...bus.nats.protocol import subjects
from ...bus.nats.protocol.subscription import Subscription
from ...errors import CannotTell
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


class Lookout:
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
        self.fleet.wait(lambda: False, seconds)

    def await_answer(self) -> None:
        self.fleet.wait(lambda: not self.fleet.deployment.signals.is_answer_due(None))

    def rest(self, calm: Callable[[], float], unless: Callable[[], Collection[object]] = tuple) -> float:
        """Wait until nothing has changed for `calm` seconds. Returns when the last change was."""
        world, first = self.world, len(self.history.published)
        began = changed = world.now()
        seen: tuple[list[Message], int, Rows] = [], len(self.history.taken_calls()), self.rows()
        while world.now() - changed < calm():
            if self.fleet.wait(unless, max(_SHORTEST_POLL, (world.now() - changed) / 20)):
                break
            now = self.sent(first), len(self.history.taken_calls()), self.rows()
            has_sent = len(now[0]) > len(seen[0])
            if now != seen:
                changed, seen = now[0][-1].time if has_sent else world.now(), now
            if changed - began > self.fleet.contract.bus.timeout + calm():
                busy = now[0][-1].subject if has_sent else "a store or a stub"
                raise CannotTell(f"the fleet does not come to rest: {busy} keeps changing. If periodic, see bus.ignore")
        return changed
