"""A process pause, as in a long garbage collection."""

from ...deployment import Deployment
from ...errors import CannotTell
from ...scenario.phrase import Phrase
from ..base import ChaosFault, Undo


class Paused(ChaosFault):
    """The agent is frozen, as by SIGSTOP. Its connections stay open, and what is sent to it waits until it resumes."""

    kind, phrase = "paused", Phrase("{agent:Name} is paused")
    lasts = needs_it_awake = True

    def begin(self, fleet: Deployment) -> Undo:
        awake = [instance for instance in self.running(fleet) if instance not in fleet.paused]
        if not awake:
            raise CannotTell(f"{self.target} is already paused")
        fleet.await_ready()
        for instance in awake:
            fleet.world.pause(instance)
            fleet.paused.add(instance)

        def resume() -> None:
            for instance in awake:
                if instance in fleet.paused:  # it may have been killed since
                    fleet.paused.remove(instance)
                    fleet.world.resume(instance)

        return Undo(resume, paused=awake)
