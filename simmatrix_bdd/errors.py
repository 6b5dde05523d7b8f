"""The ways in which a case does not pass."""

import sys
from dataclasses import dataclass, field
from typing import Literal
from unittest import SkipTest

from .masking import mask

Verdict = Literal["passed", "failed", "error", "skipped"]
Harm = Literal["lost", "doubled", "other"]


@dataclass(frozen=True)
class Circumstances:
    """Of a fleet on real time, when something went wrong in it."""

    is_time_limit: bool
    """All that went wrong is that one of the harness's own waits ran out."""
    was_held_up: bool
    """The machine kept the fleet from running for long enough to matter."""
    warm: tuple[str, ...]
    """The instances that came from a warm interpreter."""


class MaskedError(Exception):
    """An error whose message may quote the fleet, and never shows a secret.

    It keeps its parts apart, so that nobody has to parse the message: what went wrong, the `context` that stands
    above that, and the `details` below.
    """

    def __init__(self, text: str, *details: str) -> None:
        super().__init__(mask(text))
        self.text = mask(text)
        self.context: list[str] = []
        self.details = [mask(detail) for detail in details]
        self.circumstances: Circumstances | None = None

    @property
    def summary(self) -> str:
        """The first line of what went wrong."""
        return self.text.strip().partition("\n")[0]

    def __str__(self) -> str:
        return mask("\n".join([*self.context, self.text, *self.details]))


@dataclass
class Advice:
    """What to do about a failure, in the order in which the terminal and the page say it."""

    place: list[str] = field(default_factory=list)
    """A sentence, and then the lines of its own code at which the agent was, the innermost first."""
    remedies: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    last_resorts: list[str] = field(default_factory=list)
    """Ways to have the contract accept it."""

    def lines(self) -> list[str]:
        steps = ["Paste to repeat it:", *(f"  {step}" for step in self.steps)] if self.steps else []
        place = [*self.place[:1], *(f"  {code}" for code in self.place[1:])]
        remedies = ["What usually mends this:", *(f"  {remedy}" for remedy in self.remedies)] if self.remedies else []
        return [*place, *remedies, *steps, *self.last_resorts]


class FleetFailure(MaskedError, AssertionError):
    """The fleet did something wrong. Reported as `failed`."""

    def __init__(self, text: str, *details: str, symptom: str = "") -> None:
        """`symptom` says what went wrong without the ids, counts and instances that may differ in another run."""
        super().__init__(text, *details)
        self.symptoms = frozenset([symptom or self.summary])
        """A failure that has only some of these is the same defect, less widely seen."""
        self.harm: Harm = "other"
        self.advice = Advice()

    def __str__(self) -> str:
        return mask("\n".join([super().__str__(), *self.advice.lines()]))


class OutOfTime(FleetFailure):
    """The fleet was not ready, or did not settle, in the time that it had."""

    def __init__(self, text: str, *details: str, symptom: str = "", was_cut_short: bool = False) -> None:
        """`was_cut_short` if a loaded machine took some of that time, and it could not all be given back."""
        super().__init__(text, *details, symptom=symptom)
        self.was_cut_short = was_cut_short


class CannotTell(MaskedError):
    """There is no verdict: the case could not be run, or not faithfully. Reported as `error`."""


class PointMissed(CannotTell):
    """A trouble did not happen as its step says, so the run shows nothing about it."""


class LoadMayExplain(CannotTell):
    """A failure that a correct fleet could have had on so loaded a machine."""

    def __init__(self, failure: object) -> None:
        super().__init__(
            f"There is no verdict: the machine was starved and held the fleet up, which may explain this.\n{failure}"
        )


class Skip(MaskedError, SkipTest):
    """The case needs something optional that this machine lacks. behave and pytest report it as skipped."""


def refuse_windows(what: str) -> None:
    """Every backend needs file locks, process groups and signals as POSIX has them."""
    if sys.platform == "win32":
        raise CannotTell(
            f"On Windows, {what} needs WSL. `simmatrix init`, `check`, `plan` and `generate` work without."
        )
