"""The choices that a real deployment makes by chance, such as which of two threads gets to a store first.

The simulator's plain order is first come, first served. A schedule is that order with a few preemptions.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...contract import did_you_mean
from ...deployment import Deployment
from ...errors import CannotTell, Harm
from ...history.record import History
from ...rule_chain import Rule, Step, StepKind
from ...scenario.case import agent_of
from ...scenario.phrase import Phrase
from .. import remedies
from ..base import Trouble
from ..gate import all_gates
from ..store_access import HoldUps, require_queries_seen

HOLD_UP = 0.005
"""Seconds. Since computing takes no time, all others get as far as they can. Any real process may stall as long."""
REAL_HOLD_UP = 0.25
"""On real time: enough for another instance to do its work, and half of what nats-py waits for a reply."""
_HEAD_START, _MOST_HEAD_STARTS = 0.08, 3


@dataclass(frozen=True)
class Preemption(Trouble):
    strikes_at_once = excuses_dead_letters = is_the_same_on_real_brokers = False
    is_marked_where_it_strikes = True
    instance: str

    def begin(self, fleet: Deployment) -> None:
        if fleet.backend != "in-process":
            self.require_on_real_brokers(fleet)
        if self.instance not in fleet.state.host:
            raise CannotTell(f'there is no instance "{self.instance}"; {did_you_mean(self.instance, fleet.state.host)}')
        chooser_of(fleet).preemptions.add(self)

    def remedy(self, harm: Harm) -> str:
        return remedies.ATOMIC

    def require_on_real_brokers(self, fleet: Deployment) -> None:
        raise CannotTell(f'only the in-process backend can do "{self.sentence()}"')


@dataclass(frozen=True)
class HeldUp(Preemption):
    """At a `query`, `commit`, `publish`, `call` or `file`, counted from the first signal.

    On real brokers, only at a query or a commit in PostgreSQL or Redis.
    """

    kind, phrase = "held-up", Phrase("{instance:Name} is held up at its {step:StepKind} {k:Count}")
    step: StepKind
    k: int

    def require_on_real_brokers(self, fleet: Deployment) -> None:
        if self.step not in ("query", "commit"):
            super().require_on_real_brokers(fleet)
        require_queries_seen(fleet, self.sentence())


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
    is_on_real_time: bool = False


class Chooser(Rule):
    """Records each choice from the first signal on, and decides it the other way where a preemption says so."""

    is_on_real_time = False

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
        self.choices.append(Choice(preemption, step, preemption in self.preemptions, self.is_on_real_time))
        if self.choices[-1].was_preempted:
            is_at_work = isinstance(preemption, HeldUp)
            self._history.mark(
                step.instance if is_at_work else agent_of(step.instance), "trouble", str(preemption.sentence())
            )
        return self.choices[-1].was_preempted


class RealChooser(Chooser):
    """Real instances do not take turns. So the others wait a moment, until the one that is to be held up is ahead."""

    is_on_real_time = True

    def __init__(self, fleet: Deployment) -> None:
        super().__init__(fleet.history)
        self._fleet, self._hold_ups = fleet, HoldUps(fleet)
        self._head_starts: dict[str, list[float]] = defaultdict(list)
        """By instance: when it was made to wait."""

    def delay_before(self, step: Step) -> float:
        if not super().delay_before(step):
            return self._hold_ups.hold(self._head_start(step))
        for gate in all_gates(self._fleet):
            if gate.agent == agent_of(step.instance) and gate.longest_wait:
                gate.note_wait(gate.longest_wait[0] + REAL_HOLD_UP, gate.longest_wait[1])
        return self._hold_ups.hold(REAL_HOLD_UP)

    def _head_start(self, step: Step) -> float:
        if not self._history.signals or not self.preemptions:
            return 0.0
        ahead = {each.instance for each in self.preemptions - {choice.preemption for choice in self.choices}}
        waits = self._head_starts[step.instance]
        has_just_waited = bool(waits) and step.time < waits[-1] + REAL_HOLD_UP
        is_a_rival = step.instance not in ahead and agent_of(step.instance) in map(agent_of, ahead)
        if not is_a_rival or has_just_waited or len(waits) == _MOST_HEAD_STARTS:
            return 0.0
        waits.append(step.time)
        return _HEAD_START


def chooser_of(fleet: Deployment) -> Chooser:
    """Choices are recorded only once somebody has asked for this."""
    for rule in fleet.chain.rules:
        if isinstance(rule, Chooser):
            return rule
    chooser = Chooser(fleet.history) if fleet.backend == "in-process" else RealChooser(fleet)
    fleet.chain.add(chooser)
    return chooser
