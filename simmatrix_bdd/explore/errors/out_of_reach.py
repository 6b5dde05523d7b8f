"""A service that is down while an agent works on a signal, or on one input. That shows how the agent gives up."""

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
            fleet.chain.add(_Down(self, fleet))

    def holds(self, gate: Gate, coming: Input) -> bool:
        return bool(gate.find(self.subject, self.n))

    def is_ready(self, gate: Gate) -> bool:
        return bool(gate.find(self.subject, self.n) if self.subject else gate.signals)

    def strike(self, gate: Gate) -> None:
        fleet = gate.fleet
        if point := gate.find(self.subject, self.n):
            gate.finish_earlier_inputs(point)
            fleet.chain.add(_Down(self, fleet))
            gate.release(point)
        gate.rest(needs_are_met=False)
        gate.await_calm(fleet.contract.bus.timeout if fleet.backend == "in-process" else _REAL_SECONDS)
        for rule in fleet.chain.rules:
            if isinstance(rule, _Down) and rule.trouble is self:
                rule.mend()


class _Down(Rule):
    """A stub's port is shut for this agent. One that listens at its own is ended, so that a connection is refused."""

    def __init__(self, trouble: OutOfReach, fleet: Deployment) -> None:
        self.trouble, self._fleet, self.instances = trouble, fleet, fleet.state.named(trouble.agent)
        is_at_a_port = trouble.service != trouble.agent and fleet.contract.is_called_at_its_port(trouble.service)
        self._ended = fleet.state.up(trouble.service) if is_at_a_port else []
        fleet.state.running -= set(self._ended)
        fleet.kill(self._ended)
        self._shut_stub(True)

    def fails(self, ask: Ask) -> Way | None:
        return ask.ways[0] if ask.service == self.trouble.service else None

    def mend(self) -> None:
        self._fleet.chain.remove(self)
        self._shut_stub(False)
        self._fleet.state.running |= set(self._ended)
        self._fleet.start(self._ended)

    def _shut_stub(self, is_shut: bool) -> None:
        if self._fleet.stubs:
            self._fleet.stubs.set_out_of_reach(self.trouble.agent, self.trouble.service, is_shut)
