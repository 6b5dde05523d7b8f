"""`-D pdb`: plays a failed case again, and opens a debugger at the line that the failure names."""

from contextlib import suppress

from ...backends.base import Debugging
from ...errors import CannotTell, FleetFailure
from ...explore.references import Setup
from ...fleet.advice import telling_place
from ...history.timeline import timeline_of
from .session import Session

PDB = "pdb"


def debug_failure(session: Session, failure: FleetFailure) -> None:
    """One run finds that line, and the next stops there. The verdict stands, whatever is done at the prompt."""
    case = session.failed_case or session.record.case
    if not session.context.config.userdata.getbool(PDB) or session.record.pending:
        return
    if session.backend != "in-process":
        session.note(f"--pdb needs the in-process backend, and a case that failed ran on {session.backend}")
        return
    setup, found = Setup(session.contract, session.backend, session.seed, session.restore), None
    if case:
        first = setup.fleet(case)
        with suppress(FleetFailure, CannotTell), first:
            first.run()
        found = telling_place(timeline_of(first.history), failure)
    if not case or not found:
        session.note("--pdb found no line of an agent's own at a trouble, or after it. Use breakpoint()")
        return
    words, place = found
    with suppress(FleetFailure, CannotTell), setup.fleet(case) as second:
        assert isinstance(second.world, Debugging)
        second.world.stop_at(place.mark, f"{words} here")
        second.run()
