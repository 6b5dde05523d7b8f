"""The way into one agent, where its inputs are numbered and can be kept waiting."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from ...backends.base import Acknowledging, Holding
from ...bus.nats.protocol import acks
from ...bus.tampering import Arrival
from ...contract.keys.signal import DIRECT
from ...errors import CannotTell
from ...fleet.deployment import Deployment
from ...history.input_names import input_subject
from ...scenario.case import agent_of

_REMINDER = 0.25
"""How often JetStream hears that a waiting message is in hand, so that it does not send it again."""


class PointMissed(CannotTell):
    """The trouble did not happen as its step says, so the run shows nothing about it."""


@dataclass(frozen=True, eq=False)
class Input:
    subject: str
    n: int
    arrival: Arrival
    came: float

    @property
    def instance(self) -> str:
        return self.arrival.seen.instance

    @property
    def is_durable(self) -> bool:
        return acks.is_ack_subject(self.arrival.seen.reply)

    @property
    def is_request(self) -> bool:
        """Somebody in the fleet waits for its answer, and not for long."""
        return bool(self.arrival.seen.reply) and not self.is_durable


class Inlet:
    """A resource of the case: inputs come in on any thread, and are dealt with whenever the harness looks."""

    def __init__(self, deployment: Deployment, agent: str, holds: Callable[[Input], bool]) -> None:
        self.held: list[Input] = []
        self.longest_wait: tuple[float, Input] | None = None
        self._deployment, self._agent, self._holds = deployment, agent, holds
        self._incoming: deque[tuple[str, Arrival]] = deque()
        self._counts: Counter[str] = Counter()
        self._reminded = 0.0
        self._set_holder(self._arrive)
        deployment.resources.append(self)

    def _set_holder(self, holder: Callable[[Arrival], None] | None) -> None:
        assert isinstance(self._deployment.world, Holding)
        self._deployment.world.hold(holder)
        self._deployment.signals.holder = holder

    def _arrive(self, arrival: Arrival) -> None:
        history, seen = self._deployment.history, arrival.seen
        is_own = agent_of(seen.instance) == self._agent
        subject = input_subject(history.flow, history.traffic, self._agent, seen.subject) if is_own else None
        if subject and is_numbered(self._deployment, seen.instance, subject):
            self._incoming.append((subject, arrival))
        else:
            arrival.let_through()

    def check(self) -> None:
        world = self._deployment.world
        while self._incoming:
            subject, arrival = self._incoming.popleft()
            self._counts[subject] += 1
            coming = Input(subject, self._counts[subject], arrival, world.now())
            if self._holds(coming):
                self.held.append(coming)
            else:
                arrival.let_through()
        durable = [each for each in self.held if each.is_durable]
        self._deployment.longest_step = _REMINDER / 2 if durable else math.inf
        if isinstance(world, Acknowledging) and world.now() > self._reminded + _REMINDER:
            for waiting in durable:
                world.acknowledge(waiting.arrival.seen.reply, acks.IN_PROGRESS)
            self._reminded = world.now()

    def activity(self) -> object:
        return sum(not each.is_request for each in self.held)

    def find(self, subject: str, n: int) -> Input | None:
        return next((each for each in self.held if (each.subject, each.n) == (subject, n)), None)

    def release(self, waiting: Input, instance: str | None = None) -> None:
        self.held.remove(waiting)
        waited = self._deployment.world.now() - waiting.came
        if not self.longest_wait or waited > self.longest_wait[0]:
            self.longest_wait = waited, waiting
        self.hand(waiting, instance or waiting.instance)

    def hand(self, waiting: Input, instance: str, *, is_copy: bool = False) -> None:
        if not waiting.arrival.hand_to(instance, is_copy):
            raise PointMissed(f"{instance} has no subscription to which {waiting.subject} could be handed")

    def close(self) -> None:
        """Let everything through, from now on too."""
        self.check()
        while self.held:
            self.release(self.held[0])
        self._holds = lambda _: False
        self._set_holder(None)
        self.check()


def is_numbered(deployment: Deployment, instance: str, subject: str) -> bool:
    """Where each instance gets every message, the trouble is the first one's."""
    agent = agent_of(instance)
    return deployment.contract.agents[agent].queue or subject == DIRECT or instance == f"{agent}-1"
