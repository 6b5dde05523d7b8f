"""Concurrency: several signals at once, or all that they bring one agent."""

from dataclasses import dataclass
from itertools import cycle

from ...deployment import Deployment
from ...errors import Harm
from ...rule_chain import Input
from ...scenario.phrase import Phrase
from .. import remedies
from ..at_input import OnSubject
from ..gate import Gate, GatedTrouble

_FEW = 3
_BETWEEN_WAVES = 0.001


@dataclass(frozen=True)
class AtOnce(GatedTrouble):
    """None of them waits for the fleet to settle."""

    kind, phrase = "at-once", Phrase("the next {n:Count} signals are sent at once")
    hurries, is_the_same_on_real_brokers = True, False
    n: int

    def begin(self, fleet: Deployment) -> None:
        fleet.allow_time_for(self.n)
        super().begin(fleet)

    def remedy(self, harm: Harm) -> str:
        return remedies.ATOMIC

    def await_moment(self, gate: Gate) -> bool:
        return gate.signals >= self.n


class Gather(OnSubject):
    """It is kept waiting until the last of them has been sent, and then dealt to the instances."""

    kind = "gather"
    phrase = Phrase('what the next {n:Count} signals bring {agent:Name} on "{subject:Quoted}" comes at once')
    hurries, is_the_same_on_real_brokers = True, False

    def begin(self, fleet: Deployment) -> None:
        fleet.allow_time_for(self.n)
        super().begin(fleet)

    def remedy(self, harm: Harm) -> str:
        return remedies.ATOMIC

    def holds(self, gate: Gate, coming: Input) -> bool:
        return coming.subject == self.subject

    def await_moment(self, gate: Gate) -> bool:
        """The agents before it work on one signal after another, so that what goes wrong is this one's doing."""
        before = len(gate.held)
        if self._are_inputs_coming(gate):
            gate.wait_for(lambda: len(gate.held) > before)
        is_complete = gate.signals >= self.n
        if is_complete or self.n <= _FEW:
            gate.rest()
        return is_complete and bool(gate.held)

    def _are_inputs_coming(self, gate: Gate) -> bool:
        """A consumer may take only so many at a time, and then no more will come."""
        if gate.signals < 2:
            return gate.signals == 1
        return bool(gate.held) and gate.held[-1].seen.time >= gate.fleet.history.signals[-2].time

    def strike(self, gate: Gate) -> None:
        """A queue group's broker may choose any member. They take turns here, so that all are at work.

        A burst comes in two waves, so that each member also gets a message after the others have had theirs.
        """
        fleet, held = gate.fleet, list(gate.held)
        is_queue = fleet.history.flow.agents[self.agent].queue
        for waiting, instance in zip(held, cycle(fleet.state.up(self.agent))):
            if self.n > _FEW and waiting is held[len(held) // 2]:
                fleet.idle(_BETWEEN_WAVES)
            gate.release(waiting, instance if is_queue else None)
