"""A crash between two effects."""

from ...backends.base import Troubling
from ...fleet.deployment import Deployment
from ...scenario import troubles
from .effects import EffectLog
from .inlet import Input
from .inputs import InputPlot


class _Crashing(EffectLog):
    def __init__(self, deployment: Deployment, instance: str, crash: troubles.Crash) -> None:
        self._side = crash.side
        super().__init__(deployment, instance, (crash.effect, crash.k))

    def strike(self) -> bool:
        super().strike()
        return self._side == "after"

    def is_to_crash(self, instance: str) -> bool:
        return instance == self.instance

    def has_crashed(self, instance: str) -> bool:
        return self.is_struck and instance == self.instance


class CrashPlot(InputPlot[troubles.Crash]):
    """The instance has that input alone: earlier ones are done, and later ones wait."""

    holds_later_ones = True

    def strike(self, point: Input) -> bool:
        deployment, world, instance = self.deployment, self.deployment.world, point.instance
        assert isinstance(world, Troubling)
        self.finish_earlier_inputs(point)
        log = _Crashing(deployment, instance, self.trouble)
        self.inlet.release(point)
        log.await_strike(self)
        deployment.state.running.discard(instance)
        world.kill(instance)
        self.rest(needs_are_met=False)
        world.hang_up(instance)
        deployment.kill([instance])
        log.close()
        self.start_again([instance])
        return True
