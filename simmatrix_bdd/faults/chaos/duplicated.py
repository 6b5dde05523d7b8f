"""At-least-once delivery, from the sender's side."""

from ...deployment import Deployment
from ...rule_chain import Outgoing
from ...scenario.phrase import Phrase
from ..messages import MessageFault, Tamper


class Duplicated(MessageFault):
    """What the agent publishes reaches its broker twice."""

    kind, phrase = "duplicated", Phrase("messages from {agent:Name} are duplicated")

    def tampering(self, fleet: Deployment) -> Tamper:
        def send_twice(outgoing: Outgoing) -> None:
            outgoing.pass_on()
            outgoing.pass_on()

        return send_twice
