"""The bases of troubles that name an input: by its subject, as the contract spells it, and by its number.

Inputs are numbered among those that reach the agent on that subject from the trouble's step on.
"""

from abc import abstractmethod
from dataclasses import dataclass

from ..bus.nats.protocol import subjects
from ..contract import did_you_mean
from ..deployment import Deployment
from ..errors import CannotTell
from ..history.input_names import input_subjects
from ..rule_chain import Input
from ..scenario.case import known_agent
from .gate import Gate, GatedTrouble


@dataclass(frozen=True)
class OnSubject(GatedTrouble):
    agent: str
    n: int
    subject: str

    def begin(self, fleet: Deployment) -> None:
        self.require_input(fleet, self.subject)
        Gate(fleet, self, self.agent)

    def require_input(self, fleet: Deployment, subject: str) -> None:
        known = input_subjects(fleet.history.flow, known_agent(fleet.contract, self.agent))
        is_covered = fleet.observed and subjects.any_covers(known, subject)
        if subject not in known and not is_covered:
            raise CannotTell(f'{self.agent} has no input on "{subject}"; {did_you_mean(subject, known)}')


class AtInput(OnSubject):
    """Strikes when the agent's input `n` on `subject` has come."""

    def point(self, gate: Gate) -> Input | None:
        return gate.find(self.subject, self.n)

    def holds(self, gate: Gate, coming: Input) -> bool:
        point = self.point(gate)
        return coming is point or (self.needs_the_agent_alone and point is not None)

    def is_ready(self, gate: Gate) -> bool:
        return self.point(gate) is not None

    def strike(self, gate: Gate) -> None:
        point = self.point(gate)
        assert point
        self.strike_at(gate, point)

    @abstractmethod
    def strike_at(self, gate: Gate, point: Input) -> None: ...
