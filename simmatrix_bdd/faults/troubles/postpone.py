"""Inputs that come late."""

from dataclasses import dataclass

from ...rule_chain import Input
from ...scenario.phrase import Phrase
from ..at_input import AtInput
from ..gate import Gate


@dataclass(frozen=True)
class Postpone(AtInput):
    """Then they arrive in their order."""

    kind = "postpone"
    phrase = Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" and all after it wait for {duration:Duration}'
    )
    needs_the_agent_alone = True
    duration: str

    def strike_at(self, gate: Gate, point: Input) -> None:
        gate.idle(self.waits_for)
