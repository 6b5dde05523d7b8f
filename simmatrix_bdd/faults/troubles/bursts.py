"""Several signals at once."""

from itertools import cycle

from ...fleet.deployment import Deployment
from ...fleet.settling import never
from ...scenario import troubles
from .base import Plot
from .inlet import Input

_FEW = 3
_BETWEEN_WAVES = 0.001


class AtOncePlot(Plot):
    def __init__(self, deployment: Deployment, trouble: troubles.AtOnce) -> None:
        super().__init__(deployment, "")
        self._left = trouble.n
        self.is_hurried = True
        deployment.signals_at_once = max(deployment.signals_at_once, trouble.n)

    def holds(self, coming: Input) -> bool:
        return False

    def play(self) -> bool:
        self._left -= 1
        return self._left <= 0


class GatherPlot(Plot):
    """The agents before it work on one signal after another, so that what goes wrong is this one's doing."""

    def __init__(self, deployment: Deployment, trouble: troubles.Gather) -> None:
        self._trouble, self._left, self._is_paced = trouble, trouble.n, True
        super().__init__(deployment, trouble.agent)
        self.is_hurried = True
        deployment.signals_at_once = max(deployment.signals_at_once, trouble.n)

    def holds(self, coming: Input) -> bool:
        return coming.subject == self._trouble.subject

    def play(self) -> bool:
        held, before = self.inlet.held, len(self.inlet.held)
        self._left -= 1
        if self._is_paced:  # a consumer may take only so many at a time, and then no more will come
            self._is_paced = self.wait_for(lambda: len(held) > before)
        if self._left > 0 and self._trouble.n > _FEW:
            return False
        self.rest()
        if self._left > 0 or not held:
            return False
        self._deal()
        return True

    def _deal(self) -> None:
        """A queue group's broker may choose any member. They take turns here, so that all are at work.

        A burst comes in two waves, so that each member also gets a message after the others have had theirs.
        """
        is_queue, held = self.deployment.contract.agents[self.agent].queue, list(self.inlet.held)
        for waiting, instance in zip(held, cycle(self.deployment.state.up(self.agent))):
            if self._trouble.n > _FEW and waiting is held[len(held) // 2]:
                self.deployment.wait(never, _BETWEEN_WAVES)
            self.inlet.release(waiting, instance if is_queue else None)


class MeetPlot(Plot):
    """Two inputs at one moment, so that two handlers are at work."""

    def __init__(self, deployment: Deployment, trouble: troubles.Meet) -> None:
        self._wanted = [(trouble.subject, trouble.n), (trouble.other, trouble.k)]
        super().__init__(deployment, trouble.agent)
        deployment.signals_at_once = max(deployment.signals_at_once, 2)

    def holds(self, coming: Input) -> bool:
        return (coming.subject, coming.n) in self._wanted or bool(self.inlet.held)

    def play(self) -> bool:
        if not self.wait_for(lambda: len(self._pair()) == 2):
            return False
        pair = self._pair()
        earlier, later = sorted(pair, key=self.inlet.held.index)
        for waiting in pair:
            self.inlet.release(waiting, self._beside(later) if waiting is earlier else None)
        if self.inlet.held:
            self.rest()
        return True

    def _pair(self) -> list[Input]:
        return [found for wanted in self._wanted if (found := self.inlet.find(*wanted))]

    def _beside(self, busy: Input) -> str | None:
        """Another member of the queue group, if there is one."""
        if not self.deployment.contract.agents[self.agent].queue:
            return None
        return next((other for other in self.deployment.state.up(self.agent) if other != busy.instance), None)
