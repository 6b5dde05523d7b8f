"""Checks that a time keeps its distance from what caused it.

An agent reads a clock and adds something: nothing, a time zone, or thirty days. When it read the clock is not known,
only that this was after the case began and before its row was first seen. That leaves a range for what it added. Two
times agree if their ranges meet. So a trouble may make a time later by as long as it delayed the row, and no more.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from ...history.end_state import Moment
from ..normaliser import DAY

_UNITS = (DAY, 3600, 1800, 900, 600, 300, 60, 1)
"""To which code rounds its times down."""
_ROUNDING = 1.0


class Stamp(NamedTuple):
    seconds: float
    """Since 1970."""
    added: dict[str, tuple[float, float]]
    """For each clock that it may have come from, the least and the most that was added to the reading."""


def seconds_in(text: str) -> float:
    """A time without a zone is read as UTC. If that is wrong, it is so in every run."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return 0.0
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def stamp_of(seconds: float, began: Moment, seen: Moment) -> Stamp:
    unit = next((unit for unit in _UNITS if seconds % unit == 0), 1)
    added = {
        clock: (seconds - latest, seconds - earliest // unit * unit)
        for clock, earliest, latest in zip(Moment._fields, began, seen, strict=True)
    }
    # A time near the agents' clock is theirs. One near the machine's may be theirs too: a year on, that can be today.
    if abs(added["agents"][0]) <= DAY < abs(added["machine"][0]):
        del added["machine"]
    return Stamp(seconds, added)


def gap(found: Stamp, wanted: Stamp) -> float:
    """How many seconds too late `found` is, or too early if that is negative. 0 if the two agree."""
    gaps = [found.seconds - wanted.seconds]
    for clock in found.added.keys() & wanted.added.keys():
        (least, most), (wanted_least, wanted_most) = found.added[clock], wanted.added[clock]
        gaps.append(max(least - wanted_most, 0) + min(most - wanted_least, 0))
    smallest = min(gaps, key=abs)
    return smallest if abs(smallest) > _ROUNDING else 0
