"""An error that lasts. A fleet may rightly give up meanwhile, so only its promises say what has to hold."""

from dataclasses import dataclass

from ...scenario.phrase import Phrase
from ..gate import Gate
from .fail import Fail

_MOST_FAILURES = 1000
"""An agent that tries again at once would otherwise keep virtual time from passing."""


class LastingError(Fail):
    pass


@dataclass(frozen=True)
class FailAgain(LastingError):
    """So do the next ones like it, until so many have failed."""

    kind = "fail-again"
    phrase = Phrase(
        '{ask:AskKind} {k:Count} of {agent:Name} to "{target:Quoted}" {way:Way}, {times:Count} times in a row'
    )
    times: int

    def goes_on(self, failures: int, seconds: float) -> bool:
        return failures < self.times


@dataclass(frozen=True)
class FailFor(LastingError):
    """So do the next ones like it, for that long or until 1,000 have failed. The next step waits until then."""

    kind = "fail-for"
    phrase = Phrase(
        '{ask:AskKind} {k:Count} of {agent:Name} to "{target:Quoted}" {way:Way}, and so on for {duration:Duration}'
    )
    duration: str

    def goes_on(self, failures: int, seconds: float) -> bool:
        return seconds < self.waits_for and failures < _MOST_FAILURES

    def strike(self, gate: Gate) -> None:
        gate.idle(self.waits_for)
        super().strike(gate)
