"""Describing the fleet."""

from ..contract.keys.stubs import StubMode
from ..scenario import phrases
from ..scenario.case import CaseBuilder
from ..scenario.placement import Hosts
from .running.declare import arranges


@arranges(phrases.SURVIVORS)
def survivors(case: CaseBuilder, group: str, agents: tuple[str, ...]) -> None:
    """Those agents are down from the start. They must belong to the group; `agents` is the fleet and its stubs."""
    case.take_down(agents, group)


@arranges(phrases.WITHOUT)
def without(case: CaseBuilder, agents: tuple[str, ...]) -> None:
    """Those agents or stubs are down from the start."""
    case.take_down(agents)


@arranges(phrases.INSTANCES)
def instances(case: CaseBuilder, agent: str, n: int) -> None:
    """On the agent's host. With 0, the agent is down."""
    case.run(agent, n)


@arranges(phrases.SPREAD)
def spread_instances(case: CaseBuilder, agent: str, n: int, k: int) -> None:
    """They take hosts 1 to k, and are numbered host by host."""
    case.run(agent, n, k)


@arranges(phrases.PLACEMENT)
def hosts(case: CaseBuilder, placement: Hosts) -> None:
    """`one host`, `a host each`, or `a, b / c / d, e`. Agents that are not named run on the first host."""
    case.place(placement)


@arranges(phrases.STUB_IS)
def stub_is(case: CaseBuilder, stub: str, mode: StubMode) -> None:
    """From the start: `up`, `down` (it refuses connections), `failing` (status 500) or `slow`."""
    case.set_stub(stub, mode)


@arranges(phrases.ALL_PREVIOUS)
def all_previous(case: CaseBuilder) -> None:
    """The one that the contract's `previous` names, on the stores that it makes."""
    case.at_previous(case.contract.agents)


@arranges(phrases.PREVIOUS)
def previous(case: CaseBuilder, agent: str) -> None:
    """Beside others at the new one, so the stores have been migrated."""
    case.at_previous([agent])
