"""The choices that a real deployment makes by chance, such as which of two threads gets to a store first.

The simulator's plain order is first come, first served. A schedule is that order with a few preemptions.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ...contract import did_you_mean
from ...deployment import Deployment
from ...errors import CannotTell
from ...history.record import History
from ...rule_chain import Rule, Step, StepKind
from ...scenario.phrase import Phrase
from ..base import Trouble

HOLD_UP = 0.005
"""Seconds. Since computing takes no time, all others get as far as they can. Any real process may stall as long."""


@dataclass(frozen=True)
class Preemption(Trouble):
    strikes_at_once = excuses_dead_letters = is_the_same_on_real_brokers = False
    instance: str

    def begin(self, fleet: Deployment) -> None:
        if fleet.backend != "in-process":
            raise CannotTell(f'only the in-process backend can do "{self.sentence()}"')
        if self.instance not in fleet.state.host:
            raise CannotTell(f'there is no instance "{self.instance}"; {did_you_mean(self.instance, fleet.state.host)}')
        chooser_of(fleet).preemptions.add(self)


@dataclass(frozen=True)
class HeldUp(Preemption):
    """At a `query`, `commit`, `publish`, `call` or `file`, counted from the first signal. In-process."""

    kind, phrase = "held-up", Phrase("{instance:Name} is held up at its {step:StepKind} {k:Count}")
    step: StepKind
    k: int


@dataclass(frozen=True)
class Diverted(Preemption):
    """Counted from the first signal. In-process."""

    kind = "diverted"
    phrase = Phrase("message {k:Count} that {instance:Name} would get from its queue group goes to another")
    k: int


class Choice(NamedTuple):
    preemption: Preemption
    """What would decide it the other way."""
    step: Step
    was_preempted: bool


class Chooser(Rule):
    """Records each choice from the first signal on, and decides it the other way where a preemption says so."""

    def __init__(self, history: History) -> None:
        self.preemptions: set[Preemption] = set()
        self.choices: list[Choice] = []
        self._history = history
        self._counts: Counter[tuple[str, str]] = Counter()

    def delay_before(self, step: Step) -> float:
        if not self._history.signals or step.kind == "bucket":  # its publish is the choice
            return 0.0
        return HOLD_UP if self._choose(HeldUp(step.instance, step.kind, self._count(step)), step) else 0.0

    def diverts(self, step: Step) -> bool:
        return bool(self._history.signals) and self._choose(Diverted(step.instance, self._count(step)), step)

    def _count(self, step: Step) -> int:
        self._counts[step.instance, step.kind] += 1
        return self._counts[step.instance, step.kind]

    def _choose(self, preemption: Preemption, step: Step) -> bool:
        self.choices.append(Choice(preemption, step, preemption in self.preemptions))
        return self.choices[-1].was_preempted


def chooser_of(fleet: Deployment) -> Chooser:
    """Choices are recorded only once somebody has asked for this."""
    for rule in fleet.chain.rules:
        if isinstance(rule, Chooser):
            return rule
    chooser = Chooser(fleet.history)
    fleet.chain.add(chooser)
    return chooser
