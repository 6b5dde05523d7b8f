"""Drawing a fault that can strike the fleet as it is now."""

import random

from ..deployment import Deployment
from ..errors import CannotTell
from ..faults.base import ChaosFault
from ..faults.catalog import CHAOS_FAULTS
from ..scenario.events import SIGNAL, Event

_MOST_FAULTS = 100


def check_intensity(intensity: int) -> None:
    if not 1 <= intensity <= _MOST_FAULTS:
        raise CannotTell(f"the intensity is {intensity}; wanted 1 to {_MOST_FAULTS} faults")


def draw_fault(deployment: Deployment, chance: random.Random) -> tuple[Event, ...]:
    """The fault, and a signal under it unless it sends its own."""
    contract = deployment.contract
    candidates: dict[str, list[str]] = {}
    for name in contract.faults or CHAOS_FAULTS:
        if agents := [agent for agent in contract.agents if _can_strike(CHAOS_FAULTS[name], agent, deployment)]:
            candidates[name] = agents
    if not candidates:
        raise CannotTell("no fault is left that can strike a running agent")
    name = chance.choice(list(candidates))
    kind = CHAOS_FAULTS[name]
    fault = kind(chance.choice(candidates[name]), kind.usual_detail(contract))
    return (fault,) if kind.sends_signal else (fault, SIGNAL)


def _can_strike(fault: type[ChaosFault], agent: str, deployment: Deployment) -> bool:
    contract, state = deployment.contract, deployment.state
    up = state.up(agent)
    if not up or not contract.agents[agent].can_fail:
        return False
    if fault.needs_it_awake and deployment.paused.intersection(up):
        return False
    if fault.sends_signal and len(state.running) < len(state.host):  # the signal might not get that far
        return False
    return fault.suits(contract, agent)
