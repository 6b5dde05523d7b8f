"""Faults and recovery."""

import sys

from ..faults import FAULTS
from ..scenario import phrases
from ..scenario.events import HEAL, RECOVER, Chaos, Event, Recover, Resume, Strike
from ..scenario.phrase import Phrase
from .running.declare import happens, then
from .running.session import Session


def _declare(name: str) -> None:
    def fault(agent: str, duration: str = "", text: str = "") -> Event:
        return Strike(name, agent, duration or text)

    fault.__doc__ = sys.modules[FAULTS[name].__module__].__doc__
    happens(FAULTS[name].phrase)(fault)
    if phrase := FAULTS[name].named_phrase:
        _declare_named(name, phrase)


def _declare_named(fault: str, phrase: Phrase) -> None:
    @happens(phrase)
    def with_a_named_signal(agent: str, name: str) -> Event:
        """The same, with one of the contract's `signals`."""
        return Strike(fault, agent, name)


for _name in FAULTS:
    _declare(_name)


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
