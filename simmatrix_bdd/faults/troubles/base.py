"""What the troubles that wait for a signal have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ...backends.base import Acknowledging
from ...bus.nats.protocol import acks
from ...fleet import settling
from ...fleet.deployment import Deployment
from ...fleet.settling import Condition, never
from ...scenario.case import agent_of
from .inlet import Inlet, Input

AwaitPredicted = Callable[[Condition], object]
"""Waits for what the contract predicts of the latest signal, or until the condition holds."""


class Plot(ABC):
    """One trouble, from its step until it has happened."""

    def __init__(self, deployment: Deployment, agent: str) -> None:
        self.deployment, self.agent = deployment, agent
        self.inlet = Inlet(deployment, agent, self.holds)
        self.is_over = False
        self.is_hurried = False
        """The next signal is not to wait until the fleet has settled."""
        self.await_predicted: AwaitPredicted = lambda unless: None

    @abstractmethod
    def holds(self, coming: Input) -> bool: ...

    @abstractmethod
    def play(self) -> bool:
        """After each signal. True once the trouble has happened."""

    def play_out(self) -> bool:
        """After the last signal, if the trouble has yet to happen."""
        return False

    @property
    def longest_wait(self) -> tuple[float, Input] | None:
        """For how many seconds the trouble delayed an input, and which."""
        return self.inlet.longest_wait

    def follow(self, await_predicted: AwaitPredicted, *, is_last: bool) -> None:
        self.await_predicted = await_predicted
        if self.play() or (is_last and self.play_out()):
            self.end()

    def end(self) -> None:
        self.is_over, self.is_hurried = True, False
        self.inlet.close()

    def wait_for(self, condition: Condition) -> bool:
        """False if the fleet comes to rest first. Nothing is predicted while an input is kept waiting."""
        self.await_predicted(lambda: condition() or self.inlet.held)
        self.rest(unless=condition)
        return bool(condition())

    def rest(self, unless: Condition = never, *, needs_are_met: bool = True) -> None:
        def is_kept_asking() -> bool:
            return any(each.is_request for each in self.inlet.held)

        settling.await_debts(self.deployment, needs_are_met=needs_are_met, unless=lambda: unless() or is_kept_asking())
        settling.await_stillness(self.deployment, self.deployment.contract.bus.quiet, unless)

    def note_strike(self) -> None:
        """A signal that is still waiting for its answer may now get another, or none."""
        self.deployment.history.strikes.append(self.deployment.world.now())

    def restart(self) -> None:
        deployment = self.deployment
        self.note_strike()
        instances = deployment.state.up(self.agent)
        deployment.state.running -= set(instances)
        deployment.stop(instances)
        self.start_again(instances)

    def start_again(self, instances: list[str]) -> None:
        deployment = self.deployment
        deployment.kill(instances)
        deployment.state.running |= set(instances)
        deployment.start(instances)
        ask_again(deployment, self.agent)


def ask_again(deployment: Deployment, agent: str | None = None) -> bool:
    """Have JetStream send now what it would send after `ack_wait`. False if all has been acknowledged."""
    world, history = deployment.world, deployment.history
    if not isinstance(world, Acknowledging):
        return False
    answered = {message.subject for message in history.published if acks.effect_of(message.subject, message.payload)}
    own = [delivery for delivery in history.delivered if agent in (None, agent_of(delivery.instance))]
    latest = {acks.message_in(each.reply): each.reply for each in own if acks.is_ack_subject(each.reply)}
    unanswered = [reply for reply in latest.values() if reply not in answered]
    for reply in unanswered:
        world.acknowledge(reply, acks.AGAIN)
    return bool(unanswered)
