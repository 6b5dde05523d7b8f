"""The ways in which a case does not pass."""

import sys
from dataclasses import dataclass
from typing import Literal
from unittest import SkipTest

from .masking import mask

Verdict = Literal["passed", "failed", "error", "skipped"]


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
    """An error whose message may quote the fleet, and never shows a secret."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(mask(part) if isinstance(part, str) else part for part in parts))

    def __str__(self) -> str:
        return mask(super().__str__())


class FleetFailure(MaskedError, AssertionError):
    """The fleet did something wrong. Reported as `failed`."""

    circumstances: Circumstances | None = None


class OutOfTime(FleetFailure):
    """The fleet was not ready, or did not settle, in the time that it had."""

    def __init__(self, text: str, was_cut_short: bool = False) -> None:
        """`was_cut_short` if a loaded machine took some of that time, and it could not all be given back."""
        super().__init__(text)
        self.was_cut_short = was_cut_short


class CannotTell(MaskedError):
    """There is no verdict: the case could not be run, or not faithfully. Reported as `error`."""

    circumstances: Circumstances | None = None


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
