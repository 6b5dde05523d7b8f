"""Drawing a fault that can strike the fleet as it is now."""

import random

from ..errors import CannotTell
from ..faults import FAULTS
from ..faults.base import Fault
from ..scenario.events import SIGNAL, Event, Strike
from .deployment import Deployment

_MOST_FAULTS = 100


def check_intensity(intensity: int) -> None:
    if not 1 <= intensity <= _MOST_FAULTS:
        raise CannotTell(f"the intensity is {intensity}; wanted 1 to {_MOST_FAULTS} faults")


def draw_fault(deployment: Deployment, chance: random.Random) -> tuple[Event, ...]:
    """The fault, and a signal under it unless it sends its own."""
    contract = deployment.contract
    candidates: dict[str, list[str]] = {}
    for name in contract.faults or FAULTS:
        if agents := [agent for agent in contract.agents if _can_strike(FAULTS[name], agent, deployment)]:
            candidates[name] = agents
    if not candidates:
        raise CannotTell(f"no fault is left that the {deployment.backend} backend can do to a running agent")
    name = chance.choice(list(candidates))
    strike = Strike(name, chance.choice(candidates[name]), FAULTS[name].usual_detail(contract))
    return (strike,) if FAULTS[name].sends_signal else (strike, SIGNAL)


def _can_strike(fault: type[Fault], agent: str, deployment: Deployment) -> bool:
    contract, state = deployment.contract, deployment.state
    up = state.up(agent)
    if not up or not contract.agents[agent].can_fail or not fault.works_on(deployment.world):
        return False
    if fault.needs_it_awake and deployment.paused.intersection(up):
        return False
    if fault.sends_signal and len(state.running) < len(state.host):  # the signal might not get that far
        return False
    return fault.suits(contract, agent)
