"""Damaged payloads."""

from ...deployment import Deployment
from ...rule_chain import Outgoing
from ...scenario.phrase import Phrase
from ..messages import MessageFault, Tamper


class Corrupted(MessageFault):
    """What the agent publishes is cut short and ends in bytes that are not text."""

    kind, phrase = "corrupted", Phrase("messages from {agent:Name} are corrupted")

    def tampering(self, fleet: Deployment) -> Tamper:
        def cut_short(outgoing: Outgoing) -> None:
            payload = outgoing.message.payload
            length = fleet.draws.of(self.kind, outgoing.instance).randrange(len(payload) or 1)
            outgoing.pass_on(payload[:length] + b"\xff")

        return cut_short
