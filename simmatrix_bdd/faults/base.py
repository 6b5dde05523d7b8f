"""What a fault is: a step, something done to a fleet through its controls, and the undo."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ..backends.base import Tampering, World
from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..contract import Contract
from ..contract.keys.claims import Claim
from ..errors import CannotTell
from ..predict.flow import flow_of
from ..predict.oracle import Outcome, predict
from ..scenario.case import CaseBuilder, agent_of
from ..scenario.events import SendSignal
from ..scenario.phrase import Phrase
from .controls import Controls


def _healthy(contract: Contract, signal: str) -> Outcome:
    return predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[0]


class Fault(ABC):
    phrase: ClassVar[Phrase]
    """The step. Besides `agent` it may have one field, which is the `detail`."""
    named_phrase: ClassVar[Phrase | None] = None
    """Of a fault that sends a signal: the step for a named one. That name is the `detail`."""
    detail_is_doc_string: ClassVar[bool] = False
    needs: ClassVar[type | None] = None
    """The protocol that a backend must have for it."""
    needs_it_awake: ClassVar[bool] = False
    lasts: ClassVar[bool] = False
    """It is in force until it is undone, and the oracle cannot follow what it does meanwhile."""
    claim_for_durable: ClassVar[Claim | None] = None
    """It spares durable agents, on which this claim tries the same."""
    strikes_a_host: ClassVar[bool] = False
    sends_signal: ClassVar[bool] = False
    is_a_race: ClassVar[bool] = False
    """On real brokers, what it does depends on timing."""
    loses_nothing: ClassVar[bool] = False
    """The signal that it strikes must still have the healthy outcome."""
    holds_up = 0.0
    """For how many seconds it may keep a message back."""
    frozen: Sequence[str] = ()
    """The instances that it has paused."""

    def __init__(self, controls: Controls, target: str, detail: str) -> None:
        self.controls, self.target, self.detail = controls, target, detail
        self.agent = agent_of(controls.instances(target)[0])

    @classmethod
    def works_on(cls, world: World) -> bool:
        return cls.needs is None or isinstance(world, cls.needs)

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        """Whether it can do anything to this agent under that signal, with an outcome that is not chance."""
        return True

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        return ""

    @abstractmethod
    def apply(self) -> None: ...

    @abstractmethod
    def undo(self) -> None: ...


class MessageFault(Fault):
    """A fault in what an agent publishes. Several on one agent act one after another."""

    needs = Tampering
    lasts = True

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        flow = flow_of(contract)
        handlers = flow.handlers_of[agent]
        if flow.has_branches or signal:  # the signal may not lead it to publish
            taken = _healthy(contract, signal).taken
            at_work = [handler for handler in handlers if handler in taken]
            handlers = tuple(h for h in at_work if flow.requests(h.needs) or taken.intersection(h.products))
        return bool(contract.agents[agent].served) or any(h.produces or flow.requests(h.needs) for h in handlers)

    @abstractmethod
    def tamper(self, message: Publish, outlet: Outlet) -> None: ...

    def apply(self) -> None:
        self.controls.running(self.target)
        self.controls.add_tamperer(self.target, self.tamper)

    def undo(self) -> None:
        self.controls.remove_tamperer(self.target, self.tamper)


class InjectedFault(Fault):
    """Messages that the harness hands to an agent, on the case's own brokers and nowhere else."""

    @abstractmethod
    def payloads(self) -> list[bytes]: ...

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        return bool(flow_of(contract).inputs_of[agent] or contract.agents[agent].served)

    def apply(self) -> None:
        contract = self.controls.contract
        if not self.suits(contract, self.agent):
            raise CannotTell(f"{self.agent} takes nothing from the bus, so this fault would strike nothing")
        patterns = [*flow_of(contract).inputs_of[self.agent], *contract.agents[self.agent].served]
        subjects = [".".join("any" if token in "*>" else token for token in each.split(".")) for each in patterns]
        self.controls.hand_over(self.controls.running(self.target), subjects, self.payloads())

    def undo(self) -> None:
        """A message that was delivered cannot be taken back."""


class MidSignalFault(Fault):
    """Sends a signal, and ends the agent while it handles what follows from it.

    It spares durable agents, whose redelivery comes at a time of JetStream's choosing.
    """

    sends_signal = needs_it_awake = is_a_race = True

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        sent = {contract.signal_named(signal or None).channel, *_healthy(contract, signal).subjects}
        return bool(sent.intersection(flow_of(contract).inputs_of[agent])) and not contract.agents[agent].durable

    def undo(self) -> None:
        """Healing starts every instance that was ended."""
