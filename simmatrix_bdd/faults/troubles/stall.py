"""An agent that is held up before a commit, so that what it has told others gets there first."""

from dataclasses import dataclass

from ...deployment import Deployment
from ...errors import Harm, PointMissed
from ...rule_chain import Input, Step
from ...scenario.phrase import Phrase
from ..at_input import AtInput
from ..effects import EffectLog
from ..gate import Gate
from ..store_access import HoldUps, require_queries_seen

_STALL = 0.2
"""Seconds. A busy disk takes as long, and the agents that were told have time to look."""
_MOST_STALLS = 3


@dataclass(frozen=True)
class Stall(AtInput):
    """For 200 ms, if it has published or called since its last commit. For SQLite, only in-process."""

    kind = "stall"
    phrase = Phrase('{agent:Name} is held up before commit {k:Count} for its input {n:Count} on "{subject:Quoted}"')
    needs_the_agent_alone = strikes_mid_input = marks_itself = True
    is_the_same_on_real_brokers = False
    k: int

    def begin(self, fleet: Deployment) -> None:
        require_queries_seen(fleet, self.sentence())
        super().begin(fleet)

    def remedy(self, harm: Harm) -> str:
        return "Commit first, and tell others afterwards or through an outbox."

    def strike_at(self, gate: Gate, point: Input) -> None:
        """Later inputs wait only until it is held up, since they may be what overtakes the commit."""
        gate.finish_earlier_inputs(point)
        stalling = _Stalling(gate, point, self.k)
        gate.release(point)
        if not gate.wait_for(lambda: stalling.stalls or stalling.counts["commit"] >= self.k):
            raise PointMissed(f"{self.agent} made no commit {self.k} for that input")
        if not stalling.stalls:
            remark = f"{self.agent} was not held up, since it told nobody anything before that commit"
            gate.fleet.history.remarks.append(remark)


class _Stalling(EffectLog):
    """No driver says that a query will commit. So it is held up at the next query after each publish or call."""

    def __init__(self, gate: Gate, point: Input, k: int) -> None:
        self.stalls, self._point, self._k, self._passed = 0, point, k, 0
        self._hold_ups = HoldUps(gate.fleet)
        super().__init__(gate, point.instance)

    def delay_before(self, step: Step) -> float:
        if step.kind not in ("query", "commit", "bucket"):
            return 0.0
        recent, self._passed = self.effects[self._passed :], len(self.effects)
        is_due = self.counts["commit"] == self._k - 1 and any(effect.tells_others for effect in recent)
        if not is_due or self.stalls == _MOST_STALLS:
            return 0.0
        self.stalls += 1
        self.gate.mark(step.instance)
        self.gate.note_wait(self.stalls * _STALL, self._point)
        return self._hold_ups.hold(_STALL)
