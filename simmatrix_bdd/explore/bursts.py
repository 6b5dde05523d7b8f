"""Checks many signals in a row against the contract's counts. Two runs that both fall short would look alike."""

from ..checks.answers import is_refusal
from ..checks.counts import Mismatch
from ..checks.verdicts import check_counts
from ..fleet.simfleet import SimFleet


def check_burst(fleet: SimFleet) -> str:
    """Raises Mismatch. Returns a note instead, where the fleet showed that it had had enough."""
    count = len(fleet.history.signals)
    try:
        check_counts(fleet.snapshot, fleet.expected)
    except Mismatch as mismatch:
        if reason := _sign_of_enough(fleet):
            return f"{count} signals in a row were not held to the contract's counts, since {reason}"
        mismatch.context.append(f"With {count} signals in a row:")
        mismatch.details.append("If the fleet rightly runs out of something, start it with enough for that many.")
        raise
    return ""


def _sign_of_enough(fleet: SimFleet) -> str:
    """Stock may run out, and a limit be reached. A fleet that says so has not ignored the signal."""
    if any(map(is_refusal, fleet.history.answers.values())):
        return "the fleet refused some"
    expected, snapshot = fleet.expected, fleet.snapshot
    others = {message.channel for message in snapshot.messages} - set(+expected.subjects)
    if "records" in snapshot.tables:
        others |= {str(row["type"]) for row in snapshot.rows("records")} - set(+expected.stored)
    return f"some took another branch, to {', '.join(sorted(others))}" if others else ""
