"""A race between two handlers of one agent: two inputs come at one moment."""

from dataclasses import dataclass

from ...deployment import Deployment
from ...errors import CannotTell, Harm
from ...rule_chain import Input
from ...scenario.phrase import Phrase
from .. import remedies
from ..at_input import OnSubject
from ..gate import Gate


@dataclass(frozen=True)
class Meet(OnSubject):
    """The earlier waits for the later, and so does all between them. The one named first is just ahead."""

    kind = "meet"
    phrase = Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" comes together with its input {k:Count} '
        'on "{other:Quoted}"'
    )
    is_the_same_on_real_brokers = False
    k: int
    other: str

    def begin(self, fleet: Deployment) -> None:
        self.require_input(fleet, self.other)
        if (self.subject, self.n) == (self.other, self.k):
            raise CannotTell("an input cannot come together with itself")
        fleet.allow_time_for(2)
        super().begin(fleet)

    def remedy(self, harm: Harm) -> str:
        return remedies.ATOMIC

    def holds(self, gate: Gate, coming: Input) -> bool:
        return bool(self._pair(gate))

    def is_ready(self, gate: Gate) -> bool:
        return len(self._pair(gate)) == 2

    def strike(self, gate: Gate) -> None:
        pair = self._pair(gate)
        earlier, later = sorted(pair, key=gate.held.index)
        for waiting in pair:
            gate.release(waiting, self._beside(gate.fleet, later) if waiting is earlier else None)
        if gate.held:
            gate.rest()

    def _pair(self, gate: Gate) -> list[Input]:
        """As far as they have come."""
        return [each for each in (gate.find(self.subject, self.n), gate.find(self.other, self.k)) if each]

    def _beside(self, fleet: Deployment, busy: Input) -> str | None:
        """Another member of the queue group, if there is one."""
        if not fleet.history.flow.agents[self.agent].queue:
            return None
        return next((other for other in fleet.state.up(self.agent) if other != busy.instance), None)
