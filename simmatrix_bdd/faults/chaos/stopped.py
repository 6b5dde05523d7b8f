"""A graceful stop under way."""

from ...deployment import Deployment
from ...deployment.changes import carry_out
from ...scenario.events import Stop
from ...scenario.phrase import Phrase
from ..mid_signal import MidSignalFault


class Stopped(MidSignalFault):
    """Sends a signal, and SIGTERM as soon as the agent has got its inputs. An orderly stop finishes that work."""

    kind, phrase = "stopped", Phrase("{agent:Name} is stopped while handling a signal")
    named_phrase = Phrase('{agent:Name} is stopped while handling the signal "{name:Quoted}"')
    loses_nothing = True
    claim_for_durable = "restarts"

    def begin(self, fleet: Deployment) -> None:
        self.signal_until_handled(fleet)
        carry_out(fleet, Stop(self.target))
