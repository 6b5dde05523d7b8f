"""`-D pdb`: plays a failed case once more, and opens a debugger where its trouble strikes."""

from contextlib import suppress

from ...backends.base import Debugging
from ...errors import CannotTell, FleetFailure
from ...explore.references import Setup
from ...faults.base import Fault
from .session import Session

PDB = "pdb"


def debug_failure(session: Session) -> None:
    """The verdict stands, whatever is done at the prompt."""
    case = session.failed_case or session.record.case
    if PDB not in session.context.config.userdata or session.record.pending:
        return
    if session.backend != "in-process":
        session.note(f"--pdb needs the in-process backend, and a case that failed ran on {session.backend}")
    elif not case or not any(isinstance(each, Fault) and each.is_marked_where_it_strikes for each in case.timeline):
        session.note("--pdb stops where a trouble strikes an input, a query or a call. Elsewhere, use breakpoint()")
    else:
        setup = Setup(session.contract, session.backend, session.seed, session.restore)
        with suppress(FleetFailure, CannotTell), setup.fleet(case) as fleet:
            assert isinstance(fleet.world, Debugging)
            fleet.world.stop_at_troubles()
            fleet.run()
            if not fleet.world.has_stopped():
                session.note("--pdb did not stop: no line of the agent's own code had an effect after the trouble")
