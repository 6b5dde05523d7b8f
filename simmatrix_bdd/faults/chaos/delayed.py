"""Latency."""

from ...contract import Contract
from ...contract.keys.values import seconds
from ...deployment import Deployment
from ...scenario.phrase import Phrase
from ..messages import MessageFault, Tamper


class Delayed(MessageFault):
    """What the agent publishes reaches its broker that much later, in order."""

    kind, phrase = "delayed", Phrase("messages from {agent:Name} are delayed by {duration:Duration}")

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        """Past the correlator's window."""
        return f"{round((contract.window + contract.bus.quiet) * 1000)}ms"

    def longest_delay(self, contract: Contract) -> float:
        return seconds(self.detail)

    def tampering(self, fleet: Deployment) -> Tamper:
        delay = seconds(self.detail)
        return lambda outgoing: outgoing.later(delay, outgoing.pass_on)
