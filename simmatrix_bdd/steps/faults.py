"""Faults and recovery."""

from ..faults.catalog import CHAOS_FAULTS
from ..scenario import phrases
from ..scenario.events import HEAL, RECOVER, Chaos, Event, Recover, Resume
from .running.declare import declare_fault, happens, then
from .running.session import Session

for _fault in CHAOS_FAULTS.values():
    declare_fault(_fault, __name__)


@happens(phrases.RESUME)
def resume(agent: str) -> Event:
    """Ends a pause."""
    return Resume(agent)


@happens(phrases.HEAL)
def heal() -> Event:
    """Undoes every fault, reconnects every host, and starts what was stopped or killed."""
    return HEAL


@happens(phrases.CHAOS)
def chaos(n: int) -> Event:
    """Draws n faults from the run's seed, and sends a signal under each. A failure is shrunk."""
    return Chaos(n)


@then(phrases.RECOVER)
def recovers(session: Session) -> None:
    """Heals everything, sends a fresh signal, and requires the healthy outcome for that one."""
    session.undergo(RECOVER)


@then(phrases.RECOVER_NAMED)
def recovers_for(session: Session, name: str) -> None:
    """The same, with one of the contract's `signals` as the fresh one."""
    session.undergo(Recover(name))
