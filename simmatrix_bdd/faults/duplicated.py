"""What the agent publishes reaches its broker twice."""

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..scenario.phrase import Phrase
from .base import MessageFault


class Duplicated(MessageFault):
    phrase = Phrase("messages from {agent:Name} are duplicated")

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        outlet.send(message)
        outlet.send(message)


FAULT = Duplicated
