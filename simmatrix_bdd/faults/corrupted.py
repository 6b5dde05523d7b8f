"""What the agent publishes is cut short and ends in bytes that are not text."""

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..scenario.phrase import Phrase
from .base import MessageFault


class Corrupted(MessageFault):
    phrase = Phrase("messages from {agent:Name} are corrupted")

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        kept = message.payload[: outlet.random.randrange(len(message.payload) or 1)]
        outlet.send(Publish(message.subject, message.reply, message.headers, kept + b"\xff"))


FAULT = Corrupted
