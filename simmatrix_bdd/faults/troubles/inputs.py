"""Troubles with the inputs of an agent: twice, in another order, late, never, or with a restart in between."""

from abc import abstractmethod
from typing import Generic, TypeVar

from ...contract.keys.values import seconds
from ...fleet import settling
from ...fleet.deployment import Deployment
from ...scenario import troubles
from .base import Plot
from .inlet import Input, PointMissed
from .outages import let_pass

T = TypeVar("T", bound=troubles.AtInput)
_HEAD_START = 0.05
_LONGEST_PULL = 6.0  # clients wait five seconds unless told otherwise


class InputPlot(Plot, Generic[T]):
    holds_later_ones = False

    def __init__(self, deployment: Deployment, trouble: T) -> None:
        self.trouble = trouble
        self.point: Input | None = None
        super().__init__(deployment, trouble.agent)

    def holds(self, coming: Input) -> bool:
        if (coming.subject, coming.n) == (self.trouble.subject, self.trouble.n):
            self.point = coming
            return True
        return self.holds_later_ones and self.point is not None

    def play(self) -> bool:
        self.wait_for(lambda: self.point)
        return self.point is not None and self.strike(self.point)

    def finish_earlier_inputs(self, point: Input) -> None:
        if point.n > 1 or self.deployment.history.inputs.of(point.instance):
            self.rest(unless=lambda: point.is_request)

    @abstractmethod
    def strike(self, point: Input) -> bool:
        """False if it has to wait for a further signal."""


class RepeatPlot(InputPlot[troubles.Repeat]):
    def strike(self, point: Input) -> bool:
        deployment, when = self.deployment, self.trouble.when
        taker = self._other_than(point.instance) if "another instance" in when else point.instance
        began = deployment.world.now()
        self.inlet.release(point)
        if when.startswith("at once"):
            self.note_strike()
            self.inlet.hand(point, taker, is_copy=True)
        self.await_predicted(settling.never)
        took = deployment.world.now() - began
        if not when.startswith("at once"):
            settling.await_calm(deployment)
            if when == "after a restart":
                self.restart()
            self.inlet.hand(point, taker, is_copy=True)
        let_pass(deployment, took)  # the copy may be worked on for as long again
        return True

    def _other_than(self, instance: str) -> str:
        others = [other for other in self.deployment.state.up(self.agent) if other != instance]
        if not others:
            raise PointMissed(f"{self.agent} has no other instance; first say: Given {self.agent} runs 2 instances")
        return others[0]


class SwapPlot(InputPlot[troubles.Swap]):
    _overtaker: Input | None = None

    def holds(self, coming: Input) -> bool:
        if (coming.subject, coming.n) == (self.trouble.other, self.trouble.k):
            self._overtaker = coming
        return super().holds(coming)

    def strike(self, point: Input) -> bool:
        if not self.wait_for(lambda: self._overtaker):
            return False
        # Each subscription has a queue of its own, so the one that came first needs a moment to be first.
        settling.await_debts(self.deployment, unless=lambda: point.is_request)
        let_pass(self.deployment, _HEAD_START)
        return True

    def play_out(self) -> bool:
        """An agent that pulls one message at a time asks for the next only when its request has timed out."""
        if not self.point or not self.point.is_durable:
            return False
        return let_pass(self.deployment, _LONGEST_PULL, lambda: self._overtaker) and self.strike(self.point)


class LosePlot(InputPlot[troubles.Lose]):
    def strike(self, point: Input) -> bool:
        self.note_strike()
        self.inlet.held.remove(point)
        return True


class PostponePlot(InputPlot[troubles.Postpone]):
    holds_later_ones = True

    def strike(self, point: Input) -> bool:
        let_pass(self.deployment, seconds(self.trouble.duration))
        return True


class RestartPlot(InputPlot[troubles.RestartBefore]):
    holds_later_ones = True

    def strike(self, point: Input) -> bool:
        self.rest()
        self.restart()
        return True
