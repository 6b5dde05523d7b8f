"""Redelivery: an input comes twice."""

from dataclasses import dataclass

from ...deployment import Deployment
from ...deployment.settling import usual_calm
from ...errors import Harm, PointMissed
from ...rule_chain import Input
from ...scenario.phrase import Copy, Phrase
from .. import remedies
from ..at_input import AtInput
from ..gate import Gate


@dataclass(frozen=True)
class Repeat(AtInput):
    """It comes `at once`, `once all has settled` or `after a restart`.

    The first two may end in `and to another instance`.
    """

    kind = "repeat"
    phrase = Phrase('input {n:Count} of {agent:Name} on "{subject:Quoted}" comes a second time, {when:Copy}')
    marks_itself = True
    when: Copy

    def remedy(self, harm: Harm) -> str:
        return remedies.IDEMPOTENT

    def strike_at(self, gate: Gate, point: Input) -> None:
        fleet, is_at_once = gate.fleet, self.when.startswith("at once")
        taker = self._other_than(fleet, point.instance) if "another instance" in self.when else point.instance
        began = fleet.world.now()
        gate.release(point)
        if is_at_once:
            gate.note_strike()
            point.hand_to(taker, as_copy=True)
        gate.await_predicted()
        took = fleet.world.now() - began
        if not is_at_once:
            gate.await_calm(usual_calm(fleet))
            if self.when == "after a restart":
                gate.restart()
            gate.mark()
            point.hand_to(taker, as_copy=True)
        gate.idle(took)  # the copy may be worked on for as long again

    def _other_than(self, fleet: Deployment, instance: str) -> str:
        others = [other for other in fleet.state.up(self.agent) if other != instance]
        if not others:
            raise PointMissed(f"{self.agent} has no other instance; first say: Given {self.agent} runs 2 instances")
        return others[0]
