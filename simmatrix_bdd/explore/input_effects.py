"""Finds out which effects each input of an agent has, by handing it one input at a time."""

from dataclasses import dataclass, field

from ..deployment import Deployment
from ..faults.effects import EffectLog, InputEffect
from ..faults.gate import Gate, GatedTrouble
from ..rule_chain import Input
from ..scenario.events import Stored
from ..scenario.phrase import Phrase


@dataclass(frozen=True)
class OneByOne(GatedTrouble):
    """No step asks for this."""

    kind, phrase = "one-by-one", Phrase("{agent:Name} gets one input at a time")
    agent: str
    effects: dict[tuple[str, int], list[InputEffect]] = field(default_factory=dict, compare=False)
    """Filled in by the run, for each input's subject and number."""

    def stored(self) -> Stored:
        return self.kind, self.agent, ""

    def begin(self, fleet: Deployment) -> None:
        Gate(fleet, self, self.agent)

    def holds(self, gate: Gate, coming: Input) -> bool:
        return True

    def await_moment(self, gate: Gate) -> bool:
        return True

    def strike(self, gate: Gate) -> None:
        held, log = gate.held, None
        while gate.wait_for(lambda: held):
            if log:
                gate.rest(unless=lambda: held[0].is_request)
                log.close()
            log = EffectLog(gate, held[0].instance)
            self.effects[held[0].subject, gate.number_of(held[0])] = log.effects
            gate.release(held[0])
        if log:
            log.close()
