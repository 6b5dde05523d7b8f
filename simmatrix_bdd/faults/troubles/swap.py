"""Reordering: one input overtakes another."""

from dataclasses import dataclass

from ...deployment import Deployment, due
from ...deployment.settling import settle
from ...errors import CannotTell, Harm
from ...rule_chain import Input
from ...scenario.phrase import Phrase
from ..at_input import AtInput
from ..gate import Gate

_HEAD_START = 0.05
_LONGEST_PULL = 6.0  # clients wait five seconds unless told otherwise


@dataclass(frozen=True)
class Swap(AtInput):
    """It is kept waiting until the other has come, also if that takes a further signal."""

    kind = "swap"
    phrase = Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" comes after its input {k:Count} on "{other:Quoted}"'
    )
    k: int
    other: str

    def begin(self, fleet: Deployment) -> None:
        self.require_input(fleet, self.other)
        if (self.subject, self.n) == (self.other, self.k):
            raise CannotTell("an input cannot come after itself")
        super().begin(fleet)

    def remedy(self, harm: Harm) -> str:
        return (
            "Do not count on the order. Store what comes early until the rest has come, "
            "or overwrite a value only with one that has a higher version or a later time."
        )

    def is_ready(self, gate: Gate) -> bool:
        return bool(self.point(gate) and gate.find(self.other, self.k))

    def await_moment(self, gate: Gate) -> bool:
        """An agent that pulls one message at a time asks for the next only when its request has timed out."""
        if super().await_moment(gate):
            return True
        point = self.point(gate)
        may_pull_again = gate.is_last_chance and point is not None and point.is_durable
        return may_pull_again and gate.fleet.wait(lambda: self.is_ready(gate), _LONGEST_PULL)

    def strike_at(self, gate: Gate, point: Input) -> None:
        """Each subscription has a queue of its own, so the one that came first needs a moment to be first."""
        settle(gate.fleet, due.debts(gate.fleet), unless=lambda: point.is_request)
        gate.idle(_HEAD_START)
