"""Reserves a port for each instance that listens."""

from contextlib import ExitStack

from ...contract import Contract
from ...network.ports import ReservedPort
from ...scenario.case import agent_of


class InstancePorts:
    def __init__(self, contract: Contract, undo: ExitStack) -> None:
        self._contract, self._undo = contract, undo.enter_context(ExitStack())
        self._reserved: dict[str, int] = {}
        self.agents = [name for name in contract.agents if contract.has_port(name)]

    def reserved(self, instance: str) -> int:
        """A port of this machine that is the instance's for the whole case, whether it runs or not."""
        if instance not in self._reserved:
            port = ReservedPort()
            self._undo.callback(port.close)
            self._reserved[instance] = port.number
        return self._reserved[instance]

    def own(self, instance: str) -> int:
        """Where it listens. 0 for an agent without a port."""
        name = agent_of(instance)
        return self._contract.agents[name].port or (self.reserved(instance) if name in self.agents else 0)
