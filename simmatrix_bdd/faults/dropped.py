"""What the agent publishes never reaches its broker."""

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..scenario.phrase import Phrase
from .base import MessageFault


class Dropped(MessageFault):
    phrase = Phrase("messages from {agent:Name} are dropped")

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        """The message goes no further."""


FAULT = Dropped
