"""Which instances of a case run the previous version, and whether its stores have been migrated."""

from functools import cached_property

from ..backends.releases import Releases
from ..contract import BackendName, Contract
from ..errors import CannotTell
from ..scenario.case import Case, agent_of
from ..scenario.state import FleetState
from ..stores import Stage, Stores
from .backend_pool import backend_for

MIGRATE = "migrate"
"""The kind of that event."""


class Versions:
    def __init__(self, contract: Contract, case: Case, backend: BackendName, state: FleetState) -> None:
        self._contract, self._backend = contract, backend
        self.old = {instance for name in case.previous or () for instance in state.instances[name]}
        self.stage = _first_stage(contract, case)
        agents = self.releases.previous.contract.agents if case.previous is not None else {}
        self.retired = [name for name in agents if contract.agents[name].bystander and not agents[name].bystander]

    @cached_property
    def releases(self) -> Releases:
        return backend_for(self._contract, self._backend).releases

    def is_absent(self, instance: str) -> bool:
        """It is at the previous version, which did not have its agent."""
        return instance in self.old and agent_of(instance) in self.releases.previous.absent

    def contract_of(self, instance: str) -> Contract:
        name = agent_of(instance)
        if instance not in self.old or self._contract.program(name, self._backend) == "stand_in":
            return self._contract
        previous = self.releases.previous.contract
        if previous.program(name, self._backend) in (None, "stand_in"):
            raise CannotTell(
                f"the {self._backend} backend cannot run the previous version: {previous.obstacle(self._backend)}"
            )
        return previous

    def migrate(self, stores: Stores) -> None:
        if self.stage == "to be migrated":
            self.releases.templates.migrate(stores.databases)
            self.stage = "migrated"


def _first_stage(contract: Contract, case: Case) -> Stage:
    if not case.involves_the_previous:
        return "new"
    begins_with_it = bool(case.timeline) and case.timeline[0].kind == MIGRATE
    if case.previous != tuple(contract.agents) or begins_with_it:
        return "migrated"
    return "to be migrated" if any(event.changes_versions for event in case.timeline) else "previous"
