"""Graceful stops, as every deploy brings about: before an input, or in the middle of one."""

from dataclasses import dataclass
from functools import partial
from signal import SIGTERM

from ...deployment import Deployment
from ...errors import Harm
from ...history.input_names import input_subject
from ...rule_chain import Input
from ...scenario.case import agent_of
from ...scenario.phrase import Phrase
from .. import remedies
from ..at_input import AtInput
from ..effects import EffectLog, Interruption
from ..gate import Gate

_TO_BEGIN = {"in-process": 0.001, "process": 0.05, "docker": 0.05}
"""Seconds in which an agent takes up an input."""
_ENDINGS = {None: "It outlived SIGTERM, and was killed. ", -SIGTERM: "It was ended by SIGTERM. "}


class RestartBefore(AtInput):
    """SIGTERM and a start, once it has done its earlier inputs. That input and later ones wait."""

    kind, phrase = "restart", Phrase('{agent:Name} is restarted before its input {n:Count} on "{subject:Quoted}"')
    needs_the_agent_alone = marks_itself = True

    def remedy(self, harm: Harm) -> str:
        return remedies.REMEMBER

    def strike_at(self, gate: Gate, point: Input) -> None:
        gate.rest()
        gate.restart()


class RestartDuring(Interruption):
    """SIGTERM as soon as it has taken up that input, and a start. Later inputs wait."""

    kind = "restart-during"
    phrase = Phrase('{agent:Name} is restarted during its input {n:Count} on "{subject:Quoted}"')
    is_the_same_on_real_brokers = False

    def strike_at(self, gate: Gate, point: Input) -> None:
        fleet, instance = gate.fleet, point.instance
        gate.rest(unless=lambda: point.is_request)  # what is on its way to the agent gets there while it subscribes
        gate.objection = partial(self._missed_message, fleet, fleet.history.new_id())
        stopping = self.hand_over(gate, point)
        fleet.state.running.discard(instance)
        stopping.terminate()
        fleet.await_exit([instance])
        gate.advice = (
            f"{_ENDINGS.get(fleet.world.exit_status(instance), '')}On SIGTERM an agent has to finish the input that it "
            "has begun, or hand it back, and send what it has buffered before it exits: with nats-py, await the "
            f"connection's drain(). If {self.agent} need not, take restarts out of its survives."
        )
        stopping.close()
        self.start_again(gate, instance)

    def start_again(self, gate: Gate, instance: str) -> None:
        gate.start_again([instance])

    def hand_over(self, gate: Gate, point: Input) -> "_Stopping":
        """Returns when it is time for SIGTERM."""
        stopping = _Stopping(gate, point.instance)
        gate.release(point)
        gate.fleet.idle(_TO_BEGIN[gate.fleet.backend])
        gate.note_strike()
        return stopping

    def _missed_message(self, fleet: Deployment, since: int) -> str:
        """Nothing can keep a core NATS message waiting that is sent while the agent has no subscription."""
        history = fleet.history
        received = {delivery.cause for delivery in history.delivered if agent_of(delivery.instance) == self.agent}
        on_core = [message for message in history.counted if not history.flow.waits_for(self.agent, message.subject)]
        for message in [*on_core, *history.requests]:
            if (
                message.id > since
                and message.id not in received
                and input_subject(history, self.agent, message.subject)
            ):
                return f"a message on {message.channel} was sent to {self.agent} while it was away"
        return ""


@dataclass(frozen=True)
class RestartAfter(RestartDuring):
    """The same, right after a `commit`, a `publish`, an `ack` or a `call`."""

    kind = "restart-after"
    phrase = Phrase(
        '{agent:Name} is restarted after {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    )
    effect: str
    k: int

    def hand_over(self, gate: Gate, point: Input) -> "_Stopping":
        stopping = _Stopping(gate, point.instance, (self.effect, self.k))
        gate.release(point)
        stopping.await_strike()
        return stopping


class _Stopping(EffectLog):
    _has_signalled = False

    def after_effect(self, instance: str) -> None:
        """A real agent gets its signal from the harness's own thread, a moment later."""
        if self.has_struck and self.gate.fleet.backend == "in-process":
            self.terminate()

    def terminate(self) -> None:
        """Only once, since many programs take a second SIGTERM as an order to give up."""
        if not self._has_signalled:
            self._has_signalled = True
            self.gate.fleet.world.terminate(self.instance)
