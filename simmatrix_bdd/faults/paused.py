"""The agent is frozen, as by SIGSTOP. Its connections stay open, and what is sent to it waits until it is resumed."""

from ..backends.base import Pausing
from ..errors import CannotTell
from ..scenario.phrase import Phrase
from .base import Fault


class Paused(Fault):
    phrase = Phrase("{agent:Name} is paused")
    needs = Pausing
    lasts = needs_it_awake = True

    def apply(self) -> None:
        self.frozen = self.controls.pause(self.controls.running(self.target))
        if not self.frozen:
            raise CannotTell(f"{self.target} is already paused")

    def undo(self) -> None:
        self.controls.resume(self.frozen)


FAULT = Paused
