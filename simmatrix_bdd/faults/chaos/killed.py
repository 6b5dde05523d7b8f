"""A crash under way."""

from ...contract import Contract
from ...deployment import Deployment
from ...deployment.changes import carry_out
from ...errors import CannotTell
from ...predict.flow import flow_of
from ...predict.oracle import Outcome
from ...scenario.case import agent_of
from ...scenario.events import Kill, SendSignal
from ...scenario.phrase import Phrase
from ..mid_signal import MidSignalFault
from .dropped import Dropped


class Killed(MidSignalFault):
    """Sends a signal, and kills the agent after the signal has reached it and before anything of its own gets out."""

    kind, phrase = "killed", Phrase("{agent:Name} is killed while handling a signal")
    named_phrase = Phrase('{agent:Name} is killed while handling the signal "{name:Quoted}"')
    claim_for_durable = "crashes"

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        return super().suits(contract, agent, signal) or _publishes_for_a_direct_signal(contract, agent, signal)

    def begin(self, fleet: Deployment) -> None:
        instances = self.running(fleet)
        gag = Dropped(self.target).begin(fleet)
        if _publishes_for_a_direct_signal(fleet.contract, agent_of(instances[0]), self.detail):
            predicted = carry_out(fleet, SendSignal(self.detail))
            if (taker := fleet.state.taker) not in instances:
                raise CannotTell(f"it was the turn of {taker}, so {self.target} was not handling the signal")
        else:
            predicted = self.signal_until_handled(fleet, is_gagged=True)
        self._await_output(fleet, instances, predicted)
        carry_out(fleet, Kill(self.target))
        gag.action()

    def _await_output(self, fleet: Deployment, instances: list[str], predicted: Outcome) -> None:
        """One that has nothing to publish at once, such as a correlator or one that only stores, gets `bus.quiet`."""
        history = fleet.history
        signal = history.signals[-1].id

        def has_published() -> bool:
            return any(message.signal == signal and message.instance in instances for message in history.intercepted)

        handlers = history.flow.handlers_of[agent_of(instances[0])]
        is_due = any(predicted.taken.intersection(handler.products) and not handler.window for handler in handlers)
        fleet.wait(has_published, None if is_due and not self.may_be_cut_off(fleet) else fleet.contract.bus.quiet)


def _publishes_for_a_direct_signal(contract: Contract, agent: str, name: str) -> bool:
    """Off the bus, only what an agent publishes shows that it has begun."""
    signal = contract.signal_named(name or None)
    handlers = flow_of(contract).listeners[signal.channel]
    return agent == signal.agent and any(handler.keys.produces and not handler.window for handler in handlers)
