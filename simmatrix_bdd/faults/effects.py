"""Counts the effects that an instance has for one input, so that a trouble can strike at one of them."""

from collections import Counter
from typing import NamedTuple

from ..deployment import Deployment
from ..errors import PointMissed
from ..history.traffic import Kind
from ..rule_chain import EffectKind, Rule
from .at_input import AtInput
from .gate import Gate, open_gates
from .store_access import unseen_stores


class InputEffect(NamedTuple):
    kind: EffectKind
    k: int
    """Among those of its kind."""
    subject: str

    @property
    def tells_others(self) -> bool:
        return self.kind in ("publish", "call")


class Interruption(AtInput):
    """Ends an instance in the middle of an input, which core NATS does not send again."""

    needs_the_agent_alone = strikes_mid_input = marks_itself = True

    def begin(self, fleet: Deployment) -> None:
        super().begin(fleet)
        *others, own = open_gates(fleet)
        point = self.agent, self.subject, own.serial_of(self.subject, self.n)
        for gate in others:
            if not isinstance(other := gate.trouble, Interruption):
                continue
            if (other.agent, other.subject, gate.serial_of(other.subject, other.n)) == point:
                raise PointMissed(
                    f"an input is interrupted once, and its redelivery has the next number: {other.sentence()}"
                )


class EffectLog(Rule):
    """Lists what one instance does from now on. A subclass strikes at the effect that is `awaited`."""

    def __init__(self, gate: Gate, instance: str, awaited: tuple[str, int] | None = None) -> None:
        self.effects: list[InputEffect] = []
        self.counts: Counter[str] = Counter()
        self.has_struck = False
        self.gate, self.instance, self.instances, self._awaited = gate, instance, [instance], awaited
        gate.fleet.chain.add(self)

    def close(self) -> None:
        self.gate.fleet.chain.remove(self)

    def allows(self, instance: str, kind: EffectKind, subject: str) -> bool:
        traffic = self.gate.fleet.history.traffic
        if kind == "publish" and traffic.kind(subject) is Kind.IGNORED:
            return True
        self.counts[kind] += 1
        self.effects.append(InputEffect(kind, self.counts[kind], traffic.channel(subject) if subject else ""))
        if (kind, self.counts[kind]) != self._awaited:
            return True
        self.gate.note_strike(instance)
        is_allowed = self.strike()
        if is_allowed and subject and self.gate.marked:
            self.gate.marked.waits_for_effect = True
        self.has_struck = True
        return is_allowed

    def strike(self) -> bool:
        """Returns whether the effect still takes place."""
        return True

    def await_strike(self) -> None:
        """The instance may end meanwhile, if that is the trouble's doing."""
        fleet, instance = self.gate.fleet, self.instance
        fleet.supervised.add(instance)
        self.gate.wait_for(lambda: self.has_struck or fleet.world.exit_status(instance) is not None)
        fleet.supervised.discard(instance)
        if not self.has_struck:
            self.close()
            fleet.idle(0)  # fails if it has exited by itself
            assert self._awaited
            kind, k = self._awaited
            done = ", ".join(effect.kind for effect in self.effects) or "nothing that this backend sees"
            missed = f"{self.gate.agent} made no {kind} {k} for that input: it made {done}"
            if kind == "commit" and (unseen := unseen_stores(fleet.contract, fleet.backend)):
                missed += f". On {fleet.backend}, commits to {unseen} are not seen"
            raise PointMissed(missed)
