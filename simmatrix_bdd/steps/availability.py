"""Scenarios that depend on which agents this machine has."""

from collections.abc import Callable

from ..contract import did_you_mean
from ..deployment.availability import available_members
from ..errors import CannotTell, Skip
from .running.declare import given
from .running.session import Session

_ORDINALS = ("first", "second", "third")


@given("at least {n:Count} {group:Name} {:Are} available")
def at_least(session: Session, n: int, group: str) -> None:
    """Otherwise the scenario is skipped. Later steps call them `first`, `second` and `third`; the missing are down."""
    _require(session, group, f"at least {n}", lambda count: count >= n)


@given("exactly {n:Count} {group:Name} {:Are} available")
def exactly(session: Session, n: int, group: str) -> None:
    """The same, for a path that only a machine with that many takes."""
    _require(session, group, f"exactly {n}", lambda count: count == n)


def _require(session: Session, group: str, wanted: str, suffices: Callable[[int], bool]) -> None:
    session.require_unstarted()
    contract = session.contract
    groups = {"agents": tuple(contract.agents)} | contract.groups
    if group not in groups:
        raise CannotTell(f'unknown group "{group}"; {did_you_mean(group, groups)}')
    members = groups[group]
    available, absences = available_members(contract, session.backend, members)
    if not suffices(len(available)):
        reason = f"needs {wanted} {group}, and this machine has {len(available)}"
        raise Skip(f"{reason}: {absences}" if absences else reason)
    session.arranged.take_down([name for name in members if name not in available])
    session.aliases = {
        word: name for word, name in zip(_ORDINALS, available, strict=False) if word not in contract.agents
    }
