"""An agent that is held up before a commit, so that what it has told others gets there first."""

from ...errors import CannotTell
from ...fleet.deployment import Deployment
from ...scenario import troubles
from .effects import EffectLog
from .inlet import Input, PointMissed
from .inputs import InputPlot

_STALL = 0.2
"""Seconds. A busy disk takes as long, and the agents that were told have time to look."""
_MOST_STALLS = 3


class _Stalling(EffectLog):
    """No driver says that a query will commit. So it is held up at the next query after each publish or call."""

    def __init__(self, deployment: Deployment, instance: str, k: int) -> None:
        self.stalls, self._k, self._passed = 0, k, 0
        super().__init__(deployment, instance)

    @property
    def has_committed(self) -> bool:
        return self.counts["commit"] >= self._k

    def stall_before_query(self, instance: str) -> float:
        if instance != self.instance:
            return 0.0
        recent, self._passed = self.deeds[self._passed :], len(self.deeds)
        is_due = self.counts["commit"] == self._k - 1 and any(deed.tells_others for deed in recent)
        if not is_due or self.stalls == _MOST_STALLS:
            return 0.0
        self.stalls += 1
        return _STALL


class StallPlot(InputPlot[troubles.Stall]):
    """Later inputs wait only until it is held up, since they may be what overtakes the commit."""

    holds_later_ones = True
    _log: _Stalling | None = None

    def __init__(self, deployment: Deployment, trouble: troubles.Stall) -> None:
        if deployment.backend != "in-process":
            raise CannotTell("only the in-process backend sees commits, and can hold an agent up before one")
        super().__init__(deployment, trouble)

    def strike(self, point: Input) -> bool:
        self.finish_earlier_inputs(point)
        self._log = log = _Stalling(self.deployment, point.instance, self.trouble.k)
        self.inlet.release(point)
        if not self.wait_for(lambda: log.stalls or log.has_committed):
            raise PointMissed(f"{self.agent} made no commit {self.trouble.k} for that input")
        if not log.stalls:
            remark = f"{self.agent} was not held up, since it told nobody anything before that commit"
            self.deployment.remarks.append(remark)
        return True

    @property
    def longest_wait(self) -> tuple[float, Input] | None:
        waited = super().longest_wait
        if not self._log or not self.point or (waited and waited[0] > self._log.stalls * _STALL):
            return waited
        return self._log.stalls * _STALL, self.point
