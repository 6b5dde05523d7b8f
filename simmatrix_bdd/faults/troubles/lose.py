"""The loss of one input."""

from ...rule_chain import Input
from ...scenario.phrase import Phrase
from ..at_input import AtInput
from ..gate import Gate


class Lose(AtInput):
    """It never arrives."""

    kind, phrase = "lose", Phrase('input {n:Count} of {agent:Name} on "{subject:Quoted}" is lost')

    def strike_at(self, gate: Gate, point: Input) -> None:
        gate.note_strike()
        gate.held.remove(point)
