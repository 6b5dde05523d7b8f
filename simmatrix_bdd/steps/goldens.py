"""Comparing a whole scenario with a recorded one."""

import os

from ..errors import CannotTell
from ..goldens import match_golden
from .running.declare import then
from .running.session import Session


@then('the trace matches the golden "{name:Quoted}"')
def golden(session: Session, name: str) -> None:
    """Messages and model requests, normalised, against `goldens/<name>.json`. `-D goldens=record` writes it."""
    mode = session.context.config.userdata.get("goldens") or os.environ.get("SIMMATRIX_GOLDENS") or "compare"
    if mode not in ("compare", "record"):
        raise CannotTell(f'-D goldens or SIMMATRIX_GOLDENS is "{mode}"; wanted record or compare')
    if match_golden(session.fleet, name, record=mode == "record"):
        session.record.notes.append(f'the golden "{name}" was recorded, and so not compared')
