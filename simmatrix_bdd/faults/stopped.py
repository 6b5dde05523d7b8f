"""Sends a signal, and SIGTERM as soon as the agent has got its inputs. An orderly stop finishes that work."""

from ..scenario.events import Stop
from ..scenario.phrase import Phrase
from .base import MidSignalFault


class Stopped(MidSignalFault):
    phrase = Phrase("{agent:Name} is stopped while handling a signal")
    named_phrase = Phrase('{agent:Name} is stopped while handling the signal "{name:Quoted}"')
    loses_nothing = True
    claim_for_durable = "restarts"

    def apply(self) -> None:
        self.controls.signal_until_handled(self.target, self.detail)
        self.controls.begin(Stop(self.target))


FAULT = Stopped
