"""A loopback port for each instance and each agent that it may call, in a case in which such a call is to fail."""

from collections.abc import Callable
from functools import partial

from ...contract import Contract
from ...network.conversation import converse
from ...network.relay_thread import RelayThread
from ...rule_chain import RuleChain
from ...scenario.case import agent_of
from ...stubs.agent_calls import AgentCalls


class CallRelays:
    """Other cases do without, since a relay accepts a connection also while the agent behind it is down."""

    def __init__(
        self, contract: Contract, chain: RuleChain, relay_thread: RelayThread, port_to: Callable[[str], int]
    ) -> None:
        self._contract, self._chain, self._relay_thread, self._port_to = contract, chain, relay_thread, port_to
        self._ports: dict[tuple[str, str], int] = {}

    def port_for(self, instance: str, callee: str) -> int:
        """That of the relay, or else the agent's own."""
        port = self._port_to(f"{callee}-1")
        if not self._is_relayed(instance, callee):
            return port
        if (instance, callee) not in self._ports:
            serve = partial(converse, partial(AgentCalls, self._chain, instance, callee))
            self._ports[instance, callee] = self._relay_thread.forward(lambda: port, serve)
        return self._ports[instance, callee]

    def addresses_for(self, instance: str, expose: Callable[[int], str] = "127.0.0.1:{}".format) -> dict[str, str]:
        """Of the agents that it reaches through a relay."""
        callees = [name for name in self._contract.listeners if self._is_relayed(instance, name)]
        return {name: expose(self.port_for(instance, name)) for name in callees}

    def _is_relayed(self, instance: str, callee: str) -> bool:
        return self._chain.expects_asks and agent_of(instance) != callee
