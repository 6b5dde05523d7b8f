"""What follows from a missing agent: an error for a core one, a skip for an extended one."""

from collections.abc import Iterable

from ...contract import BackendName, Contract
from ...errors import CannotTell, Skip
from .examine import examine


def describe(contract: Contract, backend: BackendName | None = None) -> list[str]:
    """A line for each agent: whether it can work here, why not, and how long it took to find out."""
    width = max(map(len, contract.agents))
    lines = []
    for name, agent in contract.agents.items():
        found = examine(contract, name, backend or contract.backend)
        verdict = "available" if found.available else "missing"
        lines.append(f"{name:{width}}  {agent.tier:8}  {verdict:9}  {found.seconds:5.2f}s  {found.text}")
    return lines


def missing_core(contract: Contract, backend: BackendName | None = None) -> list[str]:
    core = [name for name, agent in contract.agents.items() if agent.tier == "core"]
    return [name for name in core if not examine(contract, name, backend or contract.backend).available]


def available_members(contract: Contract, backend: BackendName, names: Iterable[str]) -> tuple[list[str], str]:
    """Those of `names` that can work here, and why the others cannot. Raises if a core agent is among the others."""
    findings = {name: examine(contract, name, backend) for name in names}
    reasons = {
        tier: "; ".join(
            f"the {tier} agent {name} is missing ({found.text})"
            for name, found in findings.items()
            if not found.available and contract.agents[name].tier == tier
        )
        for tier in ("core", "extended")
    }
    if reasons["core"]:
        raise CannotTell(reasons["core"])
    return [name for name, found in findings.items() if found.available], reasons["extended"]


def require_available(contract: Contract, backend: BackendName, names: Iterable[str]) -> None:
    """Keep a case from starting without an agent that it needs up."""
    if not any(agent.probe or agent.tier == "extended" for agent in contract.agents.values()):
        return
    _, absences = available_members(contract, backend, names)
    if absences:
        raise Skip(absences)
