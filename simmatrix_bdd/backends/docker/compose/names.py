"""Chooses the host names by which containers reach an agent."""

import re

from ....contract import Contract
from ....predict.flow import flow_of
from ...base import Launch


def host_name(contract: Contract, case: str, agent: str) -> str:
    """Of its first instance. Agents may share a service, and their own names need not be fit for a URL."""
    plain = re.sub("[^a-z0-9]+", "-", agent.lower())[:40]
    return f"{case}-{plain}-{list(contract.agents).index(agent)}"


def aliases(contract: Contract, case: str, launch: Launch, compose_names: list[str]) -> list[str]:
    """An agent that others need at its port is its first instance, by every name, as the oracle has it."""
    if launch.name == f"{launch.agent}-1":
        return [*compose_names, host_name(contract, case, launch.agent)]
    is_needed = launch.agent in flow_of(contract).needed
    return [] if is_needed and contract.is_called_at_its_port(launch.agent) else compose_names
