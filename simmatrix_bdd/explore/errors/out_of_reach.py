"""A service that is down for one agent, while that works on a signal or on one input. It shows how it gives up."""

from dataclasses import dataclass

from ...deployment import Deployment
from ...faults.gate import Gate, GatedTrouble
from ...rule_chain import Input, Rule
from ...scenario.asks import Ask, Way
from ...scenario.phrase import Phrase

_REAL_SECONDS = 3.0


@dataclass(frozen=True)
class OutOfReach(GatedTrouble):
    """No step asks for this."""

    kind, phrase = "out-of-reach", Phrase("{service:Name} is down for {agent:Name}")
    needs_the_agent_alone = True
    agent: str
    service: str
    subject: str = ""
    """Of the input. Empty for all of the next signal."""
    n: int = 0

    def begin(self, fleet: Deployment) -> None:
        Gate(fleet, self, self.agent)
        if not self.subject:
            self._cut_off(fleet)

    def holds(self, gate: Gate, coming: Input) -> bool:
        return self.is_ready(gate) and bool(self.subject)

    def is_ready(self, gate: Gate) -> bool:
        return bool(gate.find(self.subject, self.n) if self.subject else gate.signals)

    def strike(self, gate: Gate) -> None:
        fleet = gate.fleet
        if point := gate.find(self.subject, self.n):
            gate.finish_earlier_inputs(point)
            self._cut_off(fleet)
            gate.release(point)
        gate.rest(needs_are_met=False)
        gate.await_calm(fleet.contract.bus.timeout if fleet.backend == "in-process" else _REAL_SECONDS)
        self._mend(fleet)

    def _cut_off(self, fleet: Deployment) -> None:
        fleet.restarts_left += 1
        if fleet.stubs and self.service in fleet.contract.stubs:
            fleet.stubs.set_out_of_reach(self.agent, self.service, True)
        fleet.chain.add(_Refusing(self, fleet))

    def _mend(self, fleet: Deployment) -> None:
        if fleet.stubs and self.service in fleet.contract.stubs:
            fleet.stubs.set_out_of_reach(self.agent, self.service, False)
        for rule in fleet.chain.rules:
            if isinstance(rule, _Refusing) and rule.trouble is self:
                fleet.chain.remove(rule)


class _Refusing(Rule):
    def __init__(self, trouble: OutOfReach, fleet: Deployment) -> None:
        self.trouble, self.instances = trouble, fleet.state.named(trouble.agent)

    def fails(self, ask: Ask) -> Way | None:
        return ask.ways[0] if ask.service == self.trouble.service else None
