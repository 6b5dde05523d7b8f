"""Sends a signal, and kills the agent after the signal has reached it and before anything of its own gets out."""

from ..contract import Contract
from ..predict.flow import flow_of
from ..scenario.events import Kill
from ..scenario.phrase import Phrase
from .base import MidSignalFault
from .dropped import Dropped


class Killed(MidSignalFault):
    phrase = Phrase("{agent:Name} is killed while handling a signal")
    named_phrase = Phrase('{agent:Name} is killed while handling the signal "{name:Quoted}"')
    claim_for_durable = "crashes"

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        return super().suits(contract, agent, signal) or _publishes_for_a_direct_signal(contract, agent, signal)

    def apply(self) -> None:
        controls = self.controls
        gag = Dropped(controls, self.target, "")
        gag.apply()
        if _publishes_for_a_direct_signal(controls.contract, self.agent, self.detail):
            predicted = controls.signal_to(self.target, self.detail)
        else:
            predicted = controls.signal_until_handled(self.target, self.detail, is_gagged=True)
        controls.await_output(self.target, predicted)
        controls.begin(Kill(self.target))
        gag.undo()


def _publishes_for_a_direct_signal(contract: Contract, agent: str, name: str) -> bool:
    """Off the bus, only what an agent publishes shows that it has begun."""
    signal = contract.signal_named(name or None)
    handlers = flow_of(contract).listeners[signal.channel]
    return agent == signal.agent and any(handler.keys.produces and not handler.window for handler in handlers)


FAULT = Killed
