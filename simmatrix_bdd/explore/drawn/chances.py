"""Lists the troubles that could be added to a run, from what its agents got, did and asked in it."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import combinations, takewhile
from typing import Literal, NamedTuple

from ...contract.keys.claims import Claim
from ...faults.troubles.crash import Crash
from ...faults.troubles.fail import Fail
from ...faults.troubles.idle import Idle
from ...faults.troubles.outage import BrokerOutage
from ...faults.troubles.repeat import Repeat
from ...faults.troubles.restart import RestartAfter, RestartDuring
from ...faults.troubles.swap import Swap
from ...faults.troubles.upgrade import RollBack, RollBackBefore, Upgrade, UpgradeBefore
from ...fleet.simfleet import SimFleet
from ...history.traffic import Kind
from ...rule_chain import EffectKind, Input, Rule
from ...scenario.asks import Ask, Way
from ...scenario.case import agent_of
from ...scenario.events import Event, SendSignal, Start, Stop
from ..errors.points import may_fail
from ..points import outage_of
from ..references import Setup, inputs_in
from ..upgrades.orders import whole_orders
from .draw import Draw, Trouble

_MOST_ALIKE = 4
"""Of what a poller or a loop does again and again, only the first are troubled."""


class Chance(NamedTuple):
    move: int
    """The key of the one before which the trouble's step has to stand."""
    claim: Claim
    agent: str
    trouble: Trouble
    is_in_a_recovery: bool = False
    """Another trouble had struck by then, during the same move."""

    @property
    def shape(self) -> tuple[object, ...]:
        """The same for troubles that differ only in a subject, since that may be made of drawn values."""
        event = self.trouble[0]
        texts = ("subject", "other", "target" if getattr(event, "ask", "") == "publish" else "")
        return event.kind, len(self.trouble), *(value for key, value in asdict(event).items() if key not in texts)


@dataclass
class _InHand:
    subject: str
    n: int
    effects: Counter[str]


class Chances(Rule):
    """An effect is put down to its instance's latest input. Where that is wrong, the trouble misses its point."""

    rank = -1

    def __init__(self, fleet: SimFleet, setup: Setup) -> None:
        self.found: list[Chance] = []
        self._fleet, self._setup, self._contract = fleet, setup, fleet.contract
        self._move = self._strikes = 0
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._in_hand: dict[str, _InHand] = {}
        self._rollouts = _beginnings_of_rollouts(setup) if not any(map(_is_disturbing, fleet.case.timeline)) else []
        fleet.deployment.chain.add(self)

    def begin_move(self, key: int) -> None:
        is_first, self._move = not self._move, key
        self._counts, self._in_hand, self._strikes = Counter(), {}, len(self._fleet.history.strikes)
        for agent in () if is_first else self._contract.agents:
            self._add("restarts", agent, (Stop(agent), Start(agent)))
            self._add("outages", agent, (BrokerOutage(agent, outage_of(self._setup)),))
        for rollout in () if is_first else self._rollouts:
            self._add("upgrades", rollout[0].agent, rollout)

    def _add(self, claim: Claim, agent: str, trouble: Trouble) -> None:
        is_played = agent in self._fleet.deployment.stand_ins
        has_versions = self._fleet.case.previous is not None  # the previous version has made no claim
        if self._move and claim in self._contract.claims_of(agent) and not is_played and not has_versions:
            self.found.append(
                Chance(self._move, claim, agent, trouble, len(self._fleet.history.strikes) > self._strikes)
            )

    def on_input(self, coming: Input) -> None:
        if coming.subject:
            self._note_input(agent_of(coming.instance), coming)
        coming.pass_on()

    def _note_input(self, agent: str, coming: Input) -> None:
        self._in_hand.pop(coming.instance, None)
        self._counts[agent, coming.subject] += 1
        if (n := self._counts[agent, coming.subject]) > _MOST_ALIKE or not _fits_a_step(coming.subject):
            return
        self._in_hand[coming.instance] = _InHand(coming.subject, n, Counter())
        self._add("duplicates", agent, (Repeat(agent, n, coming.subject, "at once"),))
        self._add("duplicates", agent, (Repeat(agent, n, coming.subject, "once all has settled"),))
        if "restarts" in self._contract.claims_of(agent):
            self._add("duplicates", agent, (Repeat(agent, n, coming.subject, "after a restart"),))
        self._add("restarts", agent, (RestartDuring(agent, n, coming.subject),))
        for whole, at_input in ((Upgrade, UpgradeBefore), (RollBack, RollBackBefore)):
            if (whole(agent),) in self._rollouts:
                self._add("upgrades", agent, (at_input(agent, n, coming.subject),))

    def allows(self, instance: str, kind: EffectKind, subject: str) -> bool:
        is_ignored = kind == "publish" and self._fleet.history.traffic.kind(subject) is Kind.IGNORED
        if (own := self._in_hand.get(instance)) and not is_ignored and own.effects[kind] < _MOST_ALIKE:
            own.effects[kind] += 1
            agent, k = agent_of(instance), own.effects[kind]
            sides: list[Literal["before", "after"]] = ["after"]
            if self._setup.backend != "in-process" and kind != "commit":
                sides.append("before")
            for side in sides:
                self._add("crashes", agent, (Crash(agent, own.n, own.subject, side, kind, k),))
            self._add("restarts", agent, (RestartAfter(agent, own.n, own.subject, kind, k),))
        return True

    def fails(self, ask: Ask) -> Way | None:
        agent = agent_of(ask.instance)
        self._counts[agent, ask.kind, ask.target] += 1
        k = self._counts[agent, ask.kind, ask.target]
        if k <= _MOST_ALIKE and agent in self._contract.agents and _fits_a_step(ask.target):
            for way in ask.ways if may_fail(self._contract, ask) else ():
                self._add("errors", agent, (Fail(agent, ask.kind, k, ask.target, way),))
        return None

    def add_swaps(self, draw: Draw) -> None:
        """After an undisturbed run. Two inputs of one signal swap, or of two in a row, unless somebody is waiting."""
        inputs, signals, moves = inputs_in(self._fleet), draw.signals, draw.moves
        counts = Counter[tuple[str, str, int]]()
        own = []
        for each in inputs:
            counts[each.agent, each.subject, each.signal] += 1
            if (n := counts[each.agent, each.subject, each.signal]) <= _MOST_ALIKE and _fits_a_step(each.subject):
                own.append(replace(each, n=n))
        for first, second in combinations(own, 2):
            if first.agent != second.agent or first.is_request or first.is_the_signal or first.id in second.causes:
                continue
            move, k = signals[first.signal], second.n
            following = moves[moves.index(move) + 1 : moves.index(move) + 2]
            if following == (signals[second.signal],):
                k += counts[second.agent, second.subject, first.signal]
            elif first.signal != second.signal or any(each.wait for each in following):
                continue
            self._move = move.key
            self._add("reordering", first.agent, (Swap(first.agent, first.n, first.subject, k, second.subject),))


def _is_disturbing(event: Event) -> bool:
    return not isinstance(event, SendSignal | Idle)


def _beginnings_of_rollouts(setup: Setup) -> list[tuple[Upgrade, ...]]:
    """And of rollbacks. Each goes as far as the agents claim to survive it."""
    contract, found = setup.contract, []
    claiming = [name for name in contract.agents if "upgrades" in contract.claims_of(name)]
    for order in whole_orders(setup.releases.changed, contract.previous.order) if claiming else ():
        for switch, names in ((Upgrade, order), (RollBack, order[::-1])):
            switches = tuple(map(switch, takewhile(claiming.__contains__, names)))
            found += [switches[:length] for length in range(1, len(switches) + 1)]
    return list(dict.fromkeys(found))


def _fits_a_step(text: str) -> bool:
    """An agent may have put a drawn text into a subject or a path."""
    return text.isprintable() and '"' not in text
