"""Finds the entry of the contract's `pending` that a case falls under."""

from collections.abc import Sequence
from contextlib import suppress

from ..contract import BackendName, Contract, Pending
from ..errors import CannotTell
from ..scenario.case import Case
from ..scenario.events import SendSignal
from ..scenario.state import FleetState


def absences(contract: Contract, case: Case) -> set[frozenset[str]]:
    """For each signal, the agents that are down, stopped or cut off when it is sent."""
    state, found = FleetState(contract, case), set()
    for event in case.timeline:
        with suppress(CannotTell):  # only a run can follow faults, and it reports the events that make no sense
            state.apply(event)
        if isinstance(event, SendSignal):
            found.add(state.absent())
    return found


def entry_for(contract: Contract, case: Case, backend: BackendName | None, steps: Sequence[str] = ()) -> Pending | None:
    """The entry that makes a scenario with these steps pending on `backend`; for `None`, on any backend."""
    if not contract.pending:
        return None
    absent = absences(contract, case)
    matching = [
        entry
        for entry in contract.pending
        if frozenset(entry.down) in absent
        and (backend is None or entry.backend in (None, backend))
        and all(text in steps for text in entry.then)
    ]
    return max(matching, key=lambda entry: len(entry.then), default=None)
