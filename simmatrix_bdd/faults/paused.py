"""The agent is frozen, as by SIGSTOP. Its connections stay open, and what is sent to it waits until it is resumed."""

from ..backends.base import Pausing
from ..errors import CannotTell
from .base import Fault


class Paused(Fault):
    phrase = "{agent} is paused"
    needs = Pausing

    def apply(self) -> None:
        fleet = self.fleet
        assert isinstance(fleet.world, Pausing)
        self.instances = [instance for instance in self.running() if instance not in fleet.paused]
        if not self.instances:
            raise CannotTell(f"{self.target} is already paused")
        fleet.await_ready()
        for instance in self.instances:
            fleet.world.pause(instance)
        fleet.paused.update(self.instances)
        fleet.disturbed[self] = 0

    def undo(self) -> None:
        fleet = self.fleet
        assert isinstance(fleet.world, Pausing)
        for instance in self.instances:
            if instance in fleet.paused:
                fleet.paused.remove(instance)
                fleet.world.resume(instance)
        del fleet.disturbed[self]


FAULT = Paused
