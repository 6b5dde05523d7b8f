"""A graceful stop in the middle of an input, as every deploy brings about."""

from ...history.entries import Message
from ...history.input_names import input_subject
from ...scenario import troubles
from ...scenario.case import agent_of
from .effects import EffectLog
from .inlet import Input
from .inputs import InputPlot
from .outages import let_pass

_TO_BEGIN = {"in-process": 0.001, "process": 0.05, "docker": 0.05}
"""Seconds in which an agent takes up an input."""


class _Stopping(EffectLog):
    has_signalled = False

    def has_had_effect(self, instance: str) -> None:
        """A real agent gets its signal from the harness's own thread, a moment later."""
        if self.is_struck and instance == self.instance and self.deployment.backend == "in-process":
            self.terminate()

    def terminate(self) -> None:
        """Only once, since many programs take a second SIGTERM as an order to give up."""
        if not self.has_signalled:
            self.has_signalled = True
            self.deployment.world.terminate(self.instance)


class StopPlot(InputPlot[troubles.RestartDuring | troubles.RestartAfter]):
    """The instance has that input alone: earlier ones are done, and later ones wait."""

    holds_later_ones = True
    status: int | None = None
    """With which it ended. `None` if it had to be killed."""
    _begun = 0

    def strike(self, point: Input) -> bool:
        deployment, trouble, instance = self.deployment, self.trouble, point.instance
        self.rest(unless=lambda: point.is_request)  # what is on its way to the agent gets there while it subscribes
        self._begun = deployment.history.new_id()
        awaited = (trouble.effect, trouble.k) if isinstance(trouble, troubles.RestartAfter) else None
        log = _Stopping(deployment, instance, awaited)
        self.inlet.release(point)
        if awaited:
            log.await_strike(self)
        else:
            let_pass(deployment, _TO_BEGIN[deployment.backend])
            self.note_strike()
        deployment.state.running.discard(instance)
        log.terminate()
        deployment.await_exit([instance])
        self.status = deployment.world.exit_status(instance)
        log.close()
        self.start_again([instance])
        return True

    def missed(self) -> list[Message]:
        """What was sent to the agent on core NATS while it had no subscription. Nothing could keep that waiting."""
        history, is_durable = self.deployment.history, self.deployment.contract.agents[self.agent].durable
        received = {delivery.cause for delivery in history.delivered if agent_of(delivery.instance) == self.agent}
        sent = history.requests if is_durable else [*history.counted, *history.requests]
        unheard = [message for message in sent if message.id > self._begun and message.id not in received]
        return [each for each in unheard if input_subject(history.flow, history.traffic, self.agent, each.subject)]
