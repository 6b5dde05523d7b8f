"""Watches a fleet that has no flow while it gets no signal."""

from ..deployment import Deployment
from ..deployment.readiness import presence_of
from ..history.observed_flow import Presence, call_name, message_shape
from ..history.periodic_rows import PeriodicRows
from ..history.record import History
from ..scenario.case import agent_of

_LONGEST_START, _LONGEST_FAREWELL = 10.0, 1.0
_LOOKS = 10


def sent_since(history: History, since: int) -> frozenset[str]:
    """Subjects and calls, as `Habits.unprompted` has them."""
    messages = {m.channel for m in history.counted if m.id > since and m.channel not in history.flow.listeners}
    return frozenset(messages | {call_name(c.exchange.stub, c.exchange.line) for c in history.calls if c.id > since})


def presence_by_agent(deployment: Deployment) -> dict[str, Presence]:
    """What all of an agent's instances show."""
    found: dict[str, Presence] = {}
    for instance in deployment.running:
        own = presence_of(deployment.history, deployment.world, instance)
        found[agent_of(instance)] = found.get(agent_of(instance), own) & own
    return found


class IdleRun:
    def __init__(self, deployment: Deployment, seconds: float) -> None:
        """The first third is for starting: what is sent or stored then is no heartbeat."""
        self._deployment, history = deployment, deployment.history
        start = min(seconds / 3, _LONGEST_START)
        at_first = self._await_subscriptions(start)
        began, self._looks = history.new_id(), [deployment.contents()]
        halves = [self._look_on((seconds - start) / 2) for _ in range(2)]
        self.is_even = halves[0] == halves[1]
        """Each half showed the same. Otherwise something may have been a late part of the start."""
        self.presence = {name: now & at_first[name] for name, now in presence_by_agent(deployment).items()}
        self.periodic, self.periodic_rows = sent_since(history, began), PeriodicRows(self._looks)
        self.shapes = frozenset(message_shape(message) for message in history.counted if message.id > began)
        self._stop()
        self.sent = sent_since(history, 0)
        """With what agents send when they start or stop."""

    def _await_subscriptions(self, seconds: float) -> dict[str, Presence]:
        """Until they have been the same for so long. Some agents never stop making short-lived ones."""
        deployment, before = self._deployment, None
        until = deployment.world.now() + deployment.contract.bus.timeout
        while (now := presence_by_agent(deployment)) != before and deployment.world.now() < until:
            before = now
            deployment.idle(seconds)
        return now

    def _look_on(self, seconds: float) -> set[str]:
        """Returns the names of all that was sent or changed."""
        deployment = self._deployment
        began = deployment.history.new_id()
        for _ in range(_LOOKS):
            deployment.idle(seconds / _LOOKS)
            self._looks.append(deployment.contents())
        return {*sent_since(deployment.history, began), *PeriodicRows(self._looks[-_LOOKS - 1 :]).names}

    def _stop(self) -> None:
        deployment = self._deployment
        deployment.supervised |= set(deployment.running)
        for instance in deployment.running:
            deployment.world.terminate(instance)
        deployment.wait(lambda: not deployment.working, _LONGEST_FAREWELL)
