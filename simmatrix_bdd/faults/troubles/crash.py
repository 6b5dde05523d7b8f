"""A crash between two effects."""

from dataclasses import dataclass
from typing import Literal

from ...deployment import Deployment
from ...errors import CannotTell, Harm
from ...rule_chain import Input
from ...scenario.phrase import Phrase
from .. import remedies
from ..effects import EffectLog, Interruption
from ..gate import Gate


@dataclass(frozen=True)
class Crash(Interruption):
    """`before` or `after` a `publish`, an `ack` or a `call`, or `after` a `commit`. It is killed and started again."""

    kind = "crash"
    phrase = Phrase(
        '{agent:Name} crashes {side:Side} {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    )
    side: Literal["before", "after"]
    effect: str
    k: int

    @property
    def is_the_same_on_real_brokers(self) -> bool:
        """A real process runs on after a publish, until the kill reaches it."""
        return self.effect in ("ack", "call")

    def remedy(self, harm: Harm) -> str:
        if harm == "doubled":
            return f"After a crash the input comes again, and what was done before is done twice. {remedies.IDEMPOTENT}"
        if self.effect == "ack":
            return "Acknowledge last: only once every write, call and publish for the input has been confirmed."
        return f"{remedies.OUTBOX} Make all writes for one input a single transaction."

    def begin(self, fleet: Deployment) -> None:
        if (self.side, self.effect) == ("before", "commit"):
            raise CannotTell("a commit is only seen when it is made; let it crash after the effect before that one")
        super().begin(fleet)

    def strike_at(self, gate: Gate, point: Input) -> None:
        fleet, instance = gate.fleet, point.instance
        gate.finish_earlier_inputs(point)
        crashing = _Crashing(gate, instance, self)
        gate.release(point)
        crashing.await_strike()
        fleet.state.running.discard(instance)
        fleet.world.kill(instance)
        gate.rest(needs_are_met=False)
        fleet.world.hang_up(instance)
        fleet.kill([instance])
        crashing.close()
        gate.start_again([instance])


class _Crashing(EffectLog):
    def __init__(self, gate: Gate, instance: str, crash: Crash) -> None:
        self._side, self._chain = crash.side, gate.fleet.chain
        self._chain.about_to_crash.add(instance)
        super().__init__(gate, instance, (crash.effect, crash.k))

    def strike(self) -> bool:
        self._chain.crashed.add(self.instance)
        return self._side == "after"

    def close(self) -> None:
        self._chain.about_to_crash.discard(self.instance)
        self._chain.crashed.discard(self.instance)
        super().close()
