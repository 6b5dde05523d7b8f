"""What the agent publishes reaches its broker that much later, in order."""

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..contract import Contract
from ..contract.keys.values import seconds
from ..scenario.phrase import Phrase
from .base import MessageFault


class Delayed(MessageFault):
    phrase = Phrase("messages from {agent:Name} are delayed by {duration:Duration}")

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        """Past the correlator's window."""
        return f"{round((contract.window + contract.bus.quiet) * 1000)}ms"

    def apply(self) -> None:
        self.holds_up = seconds(self.detail)
        super().apply()

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        outlet.later(self.holds_up, lambda: outlet.send(message))


FAULT = Delayed
