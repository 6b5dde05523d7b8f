"""What the faults in an agent's messages have in common: those that it publishes, and those that we hand it."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..contract import Contract
from ..deployment import Deployment
from ..errors import CannotTell
from ..predict.flow import flow_of
from ..rule_chain import Outgoing, Rule
from ..scenario.case import agent_of
from .base import ChaosFault, Undo, healthy_outcome

Tamper = Callable[[Outgoing], None]


@dataclass(eq=False)
class _Tampering(Rule):
    tamper: Tamper
    instances: Collection[str] | None

    def on_message(self, outgoing: Outgoing) -> None:
        self.tamper(outgoing)


class MessageFault(ChaosFault):
    """A fault in what an agent publishes. Several on one agent act one after another."""

    lasts = True

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        flow = flow_of(contract)
        handlers = flow.handlers_of[agent]
        if flow.has_branches or signal:  # the signal may not lead it to publish
            taken = healthy_outcome(contract, signal).taken
            at_work = [handler for handler in handlers if handler in taken]
            handlers = tuple(h for h in at_work if flow.requests(h.needs) or taken.intersection(h.products))
        return bool(contract.agents[agent].served) or any(h.produces or flow.requests(h.needs) for h in handlers)

    @abstractmethod
    def tampering(self, fleet: Deployment) -> Tamper:
        """What gets each message in place of the broker."""

    def begin(self, fleet: Deployment) -> Undo:
        self.running(fleet)
        rule = _Tampering(self.tampering(fleet), fleet.state.named(self.target))
        fleet.chain.add(rule)
        return Undo(lambda: fleet.chain.remove(rule))


class InjectedFault(ChaosFault):
    """Messages that the harness hands to an agent, on the case's own brokers and nowhere else."""

    @abstractmethod
    def payloads(self, contract: Contract) -> list[bytes]: ...

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        return bool(_subjects_into(contract, agent))

    def begin(self, fleet: Deployment) -> None:
        """To those instances alone where that can be done, and otherwise to all who listen."""
        agent, world = agent_of(fleet.state.named(self.target)[0]), fleet.world
        if not (subjects := _subjects_into(fleet.contract, agent)):
            raise CannotTell(f"{agent} takes nothing from the bus, so this fault would strike nothing")
        instances = self.running(fleet)
        fleet.await_ready()
        for subject in subjects:
            for payload in self.payloads(fleet.contract):
                message = fleet.history.record_foreign(world.now(), subject, payload)
                reached = [world.deliver(instance, message) for instance in instances]
                if not all(reached):
                    world.publish(fleet.state.host[instances[0]], message)


def _subjects_into(contract: Contract, agent: str) -> list[str]:
    patterns = [*flow_of(contract).inputs_of[agent], *contract.agents[agent].served]
    return [".".join("any" if token in "*>" else token for token in pattern.split(".")) for pattern in patterns]
