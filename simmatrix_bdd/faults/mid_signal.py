"""What the faults have in common that send a signal, and end an agent while it handles what follows from it."""

from ..contract import Contract
from ..deployment import Deployment
from ..deployment.changes import carry_out
from ..errors import CannotTell
from ..predict.flow import flow_of
from ..predict.oracle import Outcome
from ..scenario.case import agent_of
from ..scenario.events import SendSignal
from .base import ChaosFault, healthy_outcome


class MidSignalFault(ChaosFault):
    """It spares durable agents, whose redelivery comes at a time of JetStream's choosing.

    There is nothing to undo, since healing starts every instance that was ended.
    """

    sends_signal = needs_it_awake = True
    is_the_same_on_real_brokers = False

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        sent = {contract.signal_named(signal or None).channel, *healthy_outcome(contract, signal).subjects}
        return bool(sent.intersection(flow_of(contract).inputs_of[agent])) and not contract.agents[agent].durable

    def may_be_cut_off(self, fleet: Deployment) -> bool:
        """A fault on another agent may keep the signal from getting this far."""
        return any(target != self.target for target in fleet.lasting_faults)

    def signal_until_handled(self, fleet: Deployment, *, is_gagged: bool = False) -> Outcome:
        """Sends the signal, and returns once what follows from it has reached the target, which has begun on it.

        An agent whose messages do not get out never gets the answers to them.
        """
        history, flow, instances = fleet.history, fleet.history.flow, self.running(fleet)
        agent = agent_of(instances[0])
        if not (inputs := flow.inputs_of[agent]):
            raise CannotTell(f"{agent} takes nothing from the bus, so it cannot be seen to handle a signal")
        predicted = carry_out(fleet, SendSignal(self.detail))
        signal = history.signals[-1]
        own = flow.handlers_of[agent] if is_gagged else ()
        answers = {subject for first in own for each in (first, *flow.downstream(first)) for subject in each.produces}
        due = sum(predicted.subjects[subject] for subject in inputs if subject not in answers)
        due = max(1, due + inputs.count(signal.channel))
        if not fleet.contract.agents[agent].queue:
            due *= len(instances)

        def received() -> int:
            return sum(d.signal == signal.id and d.channel in inputs for i in instances for d in history.inputs.of(i))

        fleet.wait(lambda: received() >= due, fleet.contract.bus.quiet if self.may_be_cut_off(fleet) else None)
        if not received() and not self.may_be_cut_off(fleet):
            raise CannotTell(f"nothing of the signal reached {self.target}, so it was not handling one")
        fleet.world.advance(0)  # in-process, a source has the signal before it has had a turn
        return predicted
