"""What a fault is: an event that the oracle does not follow, and that carries itself out.

Its class has all there is to it: the step's phrase, the step's note in the manual (the docstring), and what it does.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from ..contract import Contract
from ..contract.keys.claims import Claim
from ..contract.keys.values import seconds
from ..deployment import Deployment
from ..errors import CannotTell, Harm
from ..predict.oracle import Outcome, predict
from ..scenario.case import CaseBuilder
from ..scenario.events import Event, SendSignal, Stored
from ..scenario.gherkin import Step
from ..scenario.phrase import Phrase, Sentence


class Undo(NamedTuple):
    """What healing does about a fault."""

    action: Callable[[], None] = lambda: None
    paused: Sequence[str] = ()
    """The instances that the action resumes."""


class Fault(Event, ABC):
    excuses_dead_letters: ClassVar[bool] = True
    strikes_at_once: ClassVar[bool] = True
    """The fleet has to settle after its step. Otherwise it waits for its moment."""

    @abstractmethod
    def begin(self, fleet: Deployment) -> Undo | None:
        """What its step does."""

    @property
    def is_the_same_on_real_brokers(self) -> bool:
        """They can play it, and what it does there does not depend on timing."""
        return True

    @property
    def waits_for(self) -> float:
        """How many seconds it takes by itself."""
        return seconds(vars(self).get("duration", "0s"))

    def remedy(self, harm: Harm) -> str:
        """What usually mends an agent that this has done such harm to."""
        return ""

    @classmethod
    def of_step(cls, **arguments: Any) -> Self:
        return cls(**arguments)


@dataclass(frozen=True)
class Trouble(Fault):
    """Its fields are those of its phrase."""

    def stored(self) -> Stored:
        details = asdict(self)
        return self.kind, details.pop("agent", ""), json.dumps(details)

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(**json.loads(detail), **({"agent": target} if target else {}))


@dataclass(frozen=True)
class ChaosFault(Fault):
    """A fault on one agent or instance, after which the fleet has to recover."""

    target: str
    detail: str = ""
    """The field of its phrase beside `agent`, if there is one."""

    named_phrase: ClassVar[Phrase | None] = None
    """Of a fault that sends a signal: the step for a named one. That name is the `detail`."""
    detail_is_doc_string: ClassVar[bool] = False
    needs_it_awake: ClassVar[bool] = False
    lasts: ClassVar[bool] = False
    """It is in force until it is undone, and the oracle cannot follow what it does meanwhile."""
    claim_for_durable: ClassVar[Claim | None] = None
    """It spares durable agents, on which this claim tries the same."""
    strikes_a_host: ClassVar[bool] = False
    sends_signal: ClassVar[bool] = False
    loses_nothing: ClassVar[bool] = False
    """The signal that it strikes must still have the healthy outcome."""

    @classmethod
    def suits(cls, contract: Contract, agent: str, signal: str = "") -> bool:
        """Whether it can do anything to this agent under that signal, with an outcome that is not chance."""
        return True

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        return ""

    def longest_delay(self, contract: Contract) -> float:
        """For how many seconds it may keep a message back."""
        return 0.0

    def running(self, fleet: Deployment) -> list[str]:
        """The instances that it strikes."""
        if not (instances := fleet.state.up(self.target)):
            raise CannotTell(f"{self.target} is not running, so this fault would strike nothing")
        return instances

    @classmethod
    def of_step(cls, **arguments: Any) -> Self:
        return cls(arguments.pop("agent"), *arguments.values())

    def stored(self) -> Stored:
        return self.kind, self.target, self.detail

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target, detail)

    def sentence(self) -> Sentence:
        phrase = self.named_phrase if self.named_phrase and self.detail else self.phrase
        return Sentence.of(phrase, **{name: self.target if name == "agent" else self.detail for name in phrase.fields})

    def as_step(self) -> Step:
        return replace(super().as_step(), doc_string=self.detail if self.detail_is_doc_string else "")

    def with_doc_string(self, text: str) -> Self:
        return replace(self, detail=text) if self.detail_is_doc_string else self


def healthy_outcome(contract: Contract, signal: str) -> Outcome:
    return predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[0]
