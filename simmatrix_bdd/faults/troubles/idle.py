"""Time that passes."""

from dataclasses import dataclass

from ...deployment import Deployment
from ...scenario.phrase import Phrase
from ..base import Trouble


@dataclass(frozen=True)
class Idle(Trouble):
    """Time passes."""

    kind, phrase = "idle", Phrase("the fleet is left alone for {duration:Duration}")
    excuses_dead_letters = False
    duration: str

    def begin(self, fleet: Deployment) -> None:
        fleet.idle(self.waits_for)
