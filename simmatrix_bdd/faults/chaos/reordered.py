"""Messages out of order."""

from ...contract import Contract
from ...deployment import Deployment
from ...rule_chain import Outgoing
from ...scenario.phrase import Phrase
from ..messages import MessageFault, Tamper


class Reordered(MessageFault):
    """What the agent publishes is held for a moment and passed on last first, so others' messages overtake it too."""

    kind, phrase = "reordered", Phrase("messages from {agent:Name} are reordered")
    is_the_same_on_real_brokers = False

    def longest_delay(self, contract: Contract) -> float:
        return min(0.2, contract.window / 4 or 0.2)

    def tampering(self, fleet: Deployment) -> Tamper:
        held: list[Outgoing] = []

        def release() -> None:
            while held:
                held.pop().pass_on()

        def hold(outgoing: Outgoing) -> None:
            held.append(outgoing)
            if len(held) == 1:
                outgoing.later(self.longest_delay(fleet.contract), release)

        return hold
