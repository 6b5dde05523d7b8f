"""Message loss."""

from ...deployment import Deployment
from ...scenario.phrase import Phrase
from ..messages import MessageFault, Tamper


class Dropped(MessageFault):
    """What the agent publishes never reaches its broker."""

    kind, phrase = "dropped", Phrase("messages from {agent:Name} are dropped")

    def tampering(self, fleet: Deployment) -> Tamper:
        return lambda outgoing: None
