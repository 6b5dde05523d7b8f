"""Finds the points at which a claim is tried on an agent, by running the fleet undisturbed."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product, takewhile
from typing import Literal, TypeVar

from ..bus.nats.protocol.words import is_inbox
from ..checks.end_states.compare import changes_something
from ..checks.end_states.rules import Rules
from ..contract.keys.claims import Claim
from ..errors import Skip
from ..faults.effects import InputEffect
from ..faults.store_access import sees_queries
from ..faults.troubles.at_once import AtOnce, Gather
from ..faults.troubles.crash import Crash
from ..faults.troubles.idle import require_time_for
from ..faults.troubles.meet import Meet
from ..faults.troubles.outage import BrokerOutage, StartInOutage
from ..faults.troubles.preemption import Preemption
from ..faults.troubles.repeat import Repeat
from ..faults.troubles.restart import RestartAfter, RestartBefore, RestartDuring
from ..faults.troubles.stall import Stall
from ..faults.troubles.swap import Swap
from ..history.end_state import ANSWERS
from ..predict.flow import flow_of
from ..predict.oracle import is_left_to_chance
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import SIGNAL, Event, SendSignal, SendSignals, Start, Stop
from ..scenario.phrase import COPIES, Copy
from .input_effects import OneByOne, effects_by_input
from .journeys.events import Events, Pair, follows, journey_events
from .references import Received, Setup, reference, undisturbed

T = TypeVar("T")
BURST = 50
_MOST_INPUTS, _MOST_EFFECTS = 4, 12


@dataclass(frozen=True)
class Point:
    arranged: CaseBuilder
    words: str
    """What the agent has to survive here."""
    depth: int = 0
    """How far down the flow it is."""
    has_schedules: bool = False
    is_left_to_timing: bool = False
    """A burst on real brokers."""

    def preempted_by(self, schedule: Sequence[Preemption]) -> "Point":
        arranged = copy(self.arranged)
        arranged.timeline = [*schedule, *arranged.timeline]
        return replace(self, arranged=arranged)


def outage_of(setup: Setup) -> str:
    seconds = setup.contract.bus.outage_on(setup.backend)
    return f"{seconds:g}s" if seconds % 60 else f"{seconds / 60:g}m"


class Points:
    """Those of each signal by itself and of each two. `JourneyPoints` has those along a journey."""

    def __init__(self, setup: Setup, agent: str) -> None:
        self.left_out: set[str] = set()
        self._setup, self._contract, self._agent = setup, setup.contract, agent
        self._keys = setup.flow.agents[agent]
        self._can_hold_up = sees_queries(setup.contract, setup.backend)

    def of(self, claim: Claim) -> Iterator[Point]:
        finders = {
            "duplicates": self._duplicates,
            "reordering": self._reordering,
            "concurrency": self._concurrency,
            "restarts": self._restarts,
            "crashes": self._crashes,
            "outages": self._outages,
        }
        return finders[claim]()

    def signals(self, *, apart: bool = False) -> list[SendSignal]:
        """Those that bring the agent an input, and change something. To be rejected is not enough."""
        found = []
        for signal in (SIGNAL, *map(SendSignal, self._contract.opening_signals)):
            arranged = self._arranged(signal, apart=apart)
            if not is_left_to_chance(self._contract, arranged.build()) and self._inputs(arranged):
                state = reference(self._setup, self._plain(arranged)).state()
                rules = Rules.of(self._contract)
                if signal.name and self._contract.signals[signal.name].dropped_by:
                    rules = rules.hiding((ANSWERS, ""))
                if changes_something(state, rules):
                    found.append(signal)
        return found

    def _journey(self, title: str) -> Events:
        """Empty if this backend has no time for its waits."""
        events = journey_events(self._contract, title)
        try:
            require_time_for(self._contract, self._setup.backend, events)
        except Skip as reason:
            self.left_out.add(f'no claim was tried along "{title}": {reason}')
            return ()
        return events

    def _stories(self) -> list[Events]:
        """What happens in the runs in which one input is troubled."""
        return [(signal,) for signal in self.signals()]

    def _pairs(self) -> list[Pair]:
        """The signals that may overlap."""
        return [Pair((), first, second, ()) for first, second in product(self.signals(apart=True), repeat=2)]

    def _gaps(self) -> list[tuple[Events, Events]]:
        """What happens before the agent is restarted, and what after."""
        return [((first,), (second,)) for first, second in product(self.signals(), repeat=2)]

    def _arranged(self, *events: Event, most: bool = False, apart: bool = False) -> CaseBuilder:
        """`apart` is for signals that overlap, which a correlator would rightly fuse. So it is left down."""
        arranged = CaseBuilder(self._contract).then(*events)
        correlator = flow_of(self._contract).correlator
        if apart and correlator:
            arranged.take_down([correlator.agent])
        splits = self._agent in flow_of(self._contract).split_joins
        if (count := 1 if splits else max(self._keys.instances) if most else 0) not in (0, self._keys.instances[0]):
            arranged.run(self._agent, count)
        for name in flow_of(self._contract).split_joins:
            if name != self._agent and self._contract.agents[name].instances[0] > 1:
                arranged.run(name, 1)
        return arranged

    def _plain(self, arranged: CaseBuilder) -> Case:
        return undisturbed(self._setup, arranged.build(), arranged.timeline)

    def _inputs(self, arranged: CaseBuilder) -> list[Received]:
        if self._agent in arranged.down:
            return []
        return self._some_of(reference(self._setup, self._plain(arranged)).inputs)

    def _some_of(self, inputs: list[Received]) -> list[Received]:
        """The agent's own, and of many alike only a few."""
        own = [each for each in inputs if each.agent == self._agent]
        groups: dict[tuple[str, int], list[Received]] = {}
        for each in own:
            groups.setdefault((each.subject, each.signal), []).append(each)
        kept = [each for group in groups.values() for each in self._ends(group, _MOST_INPUTS, "inputs on one subject")]
        return [each for each in own if each in kept]

    def _ends(self, items: Sequence[T], most: int, what: str) -> list[T]:
        if len(items) <= most:
            return list(items)
        self.left_out.add(f"of more than {most} {what}, only the first and the last {most // 2} were tried")
        return [*items[: most // 2], *items[-most // 2 :]]

    def _duplicates(self) -> Iterator[Point]:
        has_others = self._keys.queue and max(self._keys.instances) > 1
        has_others = has_others and self._agent not in flow_of(self._contract).split_joins
        for when in COPIES:
            is_elsewhere = "another instance" in when
            if when != "after a restart" and (has_others or not is_elsewhere):
                yield from self._copies(when, most=is_elsewhere)

    def _copies(self, when: Copy, *, most: bool = False) -> Iterator[Point]:
        for story in self._stories():
            for each in self._inputs(self._arranged(*story)):
                trouble = Repeat(self._agent, each.n, each.subject, when)
                words = f"a second copy of {input_name(each)}, {when}"
                yield Point(self._arranged(trouble, *story, most=most), words, len(each.causes))

    def _reordering(self) -> Iterator[Point]:
        for story in self._stories():
            for first, second in combinations(self._inputs(self._arranged(*story)), 2):
                if first.signal == second.signal and not self._leads_to(first, second):
                    yield self._swap(first, second, story)
        for pair in self._pairs():
            for first, second in combinations(self._inputs_of(pair), 2):
                is_needed = first.is_the_signal and follows(self._contract, pair)
                is_awaited = first.is_request or is_needed  # its sender would wait for a whole signal
                if first.signal < second.signal and not is_awaited:
                    yield self._swap(first, second, pair.events, apart=True)

    def _inputs_of(self, pair: Pair) -> list[Received]:
        """Their `signal` is 0 or 1."""
        inputs = self._inputs(self._arranged(*pair.events, apart=True))
        return [
            replace(each, signal=each.signal - pair.number) for each in inputs if each.signal - pair.number in (0, 1)
        ]

    def _leads_to(self, first: Received, second: Received) -> bool:
        """On real brokers causes are inferred, so the contract has to agree."""
        return first.id in second.causes and self._setup.flow.may_lead_to(self._agent, first.subject, second.subject)

    def _swap(self, first: Received, second: Received, events: Events, *, apart: bool = False) -> Point:
        trouble = Swap(self._agent, first.n, first.subject, second.n, second.subject)
        overtaken = f"its input {first.n}" if first.subject == second.subject else input_name(first)
        words = f"{input_name(second)} overtaking {overtaken}"
        return Point(self._arranged(trouble, *events, apart=apart), words, len(first.causes))

    def _concurrency(self) -> Iterator[Point]:
        pairs = [(pair, self._inputs_of(pair)) for pair in self._pairs()]
        for pair, inputs in pairs:
            if not follows(self._contract, pair):
                yield from self._at_once(2, pair.with_trouble, inputs)
        for pair, inputs in pairs:
            yield from self._meetings(pair, inputs)
        if self._can_hold_up:
            yield from self._stalls()
        yield from self._bursts()

    def _bursts(self) -> Iterator[Point]:
        if SIGNAL in self.signals(apart=True):
            inputs = self._inputs(self._arranged(SIGNAL, apart=True))
            for point in self._at_once(BURST, lambda trouble: (trouble, SendSignals(BURST)), inputs):
                yield replace(point, is_left_to_timing=self._setup.backend != "in-process")

    def _at_once(self, count: int, around: Callable[[Event], Events], inputs: list[Received]) -> Iterator[Point]:
        """Inputs are gathered where they can wait. Otherwise the signals are sent at once, and find their own way."""
        words = "two signals at once" if count == 2 else f"a burst of {count} signals"
        has_schedules = count == 2 and self._can_hold_up
        subjects = {each.subject: each for each in inputs if not each.is_request and each.subject != "signal"}
        shared = [
            each
            for each in subjects.values()
            if count > 2 or {i.signal for i in inputs if i.subject == each.subject} == {0, 1}
        ]
        for each in shared:
            arranged = self._arranged(*around(Gather(self._agent, count, each.subject)), most=True, apart=True)
            yield Point(arranged, f'{words}, on "{each.subject}"', len(each.causes), has_schedules)
        if len(shared) < len({each.subject for each in inputs}):
            yield Point(self._arranged(*around(AtOnce(count)), most=True, apart=True), words, 0, has_schedules)

    def _meetings(self, pair: Pair, inputs: list[Received]) -> Iterator[Point]:
        """The second signal begins while another handler is at work on the first. No subject loses its order."""
        later = next((each for each in inputs if each.signal == 1), None)
        if not later:
            return
        before = [each for each in reversed(inputs) if each.signal == 0]
        can_wait = takewhile(lambda each: each.subject != later.subject and not each.is_request, before)
        for earlier in {each.subject: each for each in can_wait if each.subject != "signal"}.values():
            if earlier.is_the_signal and follows(self._contract, pair):
                continue
            for first, second in ((earlier, later), (later, earlier)):
                trouble = Meet(self._agent, first.n, first.subject, second.n, second.subject)
                arranged = self._arranged(trouble, *pair.events, most=True, apart=True)
                words = f"{input_name(first)} together with {input_name(second)}"
                yield Point(arranged, words, len(earlier.causes), self._can_hold_up)

    def _stalls(self) -> Iterator[Point]:
        """One signal is enough for a race, where an agent tells others of what it has yet to commit."""
        for story, each, effects in self._effects():
            told = [(before, effect) for before, effect in pairwise(_without_acks(effects)) if before.tells_others]
            overtaken = [(before, effect) for before, effect in told if effect.kind == "commit"]
            if self._setup.backend != "in-process":  # there, a write to a bucket cannot be held up
                overtaken = [(before, commit) for before, commit in overtaken if not commit.subject]
            for before, commit in self._ends(overtaken, _MOST_EFFECTS, "effects of one input"):
                trouble = Stall(self._agent, each.n, each.subject, commit.k)
                gap = f"between its {_effect_name(before, effects)} and its {_effect_name(commit, effects)}"
                words = f"a delay {gap}, for {input_name(each)}"
                yield Point(self._arranged(trouble, *story), words, len(each.causes))

    def _restarts(self) -> Iterator[Point]:
        for before, after in self._gaps():
            arranged = self._arranged(*before, Stop(self._agent), Start(self._agent), *after)
            yield Point(arranged, "a restart between two signals")
        for story in self._stories():
            for each in self._inputs(self._arranged(*story))[1:]:
                trouble = RestartBefore(self._agent, each.n, each.subject)
                yield Point(self._arranged(trouble, *story), f"a restart before {input_name(each)}", len(each.causes))
        if "duplicates" in self._contract.claims_of(self._agent):
            yield from self._copies("after a restart")
        yield from self._stops()

    def _stops(self) -> Iterator[Point]:
        for story, each, effects in self._effects():
            during = RestartDuring(self._agent, each.n, each.subject)
            yield Point(self._arranged(during, *story), f"a graceful stop during {input_name(each)}", len(each.causes))
            for effect in self._ends(effects, _MOST_EFFECTS, "effects of one input"):
                trouble = RestartAfter(self._agent, each.n, each.subject, effect.kind, effect.k)
                words = f"a graceful stop {gap_in_words(effects, effect, 'after')}, for {input_name(each)}"
                yield Point(self._arranged(trouble, *story), words, len(each.causes))

    def _crashes(self) -> Iterator[Point]:
        sides: list[Literal["before", "after"]] = ["before", "after"]
        if self._setup.backend == "in-process":  # it sees every effect, so just before one is just after another
            sides.remove("before")
        for story, each, effects in self._effects():
            for effect, side in product(self._ends(effects, _MOST_EFFECTS, "effects of one input"), sides):
                if (side, effect.kind) != ("before", "commit"):
                    trouble = Crash(self._agent, each.n, each.subject, side, effect.kind, effect.k)
                    words = f"a crash {gap_in_words(effects, effect, side)}, for {input_name(each)}"
                    yield Point(self._arranged(trouble, *story), words, len(each.causes))

    def _effects(self) -> Iterator[tuple[Events, Received, list[InputEffect]]]:
        """Each input of each signal, with what the agent does for it."""
        for story in self._stories():
            by_input = self._effects_by_input(self._arranged, story)
            for each in self._inputs(self._arranged(*story)):
                yield story, each, by_input.get((each.subject, each.n), [])

    def _effects_by_input(
        self, arrange: Callable[..., CaseBuilder], story: Events
    ) -> dict[tuple[str, int], list[InputEffect]]:
        return effects_by_input(self._setup, arrange(OneByOne(self._agent), *story).build())

    def _outages(self) -> Iterator[Point]:
        length = outage_of(self._setup)
        if events := self._covering():
            start = self._arranged(StartInOutage(self._agent, length), *events).take_down([self._agent])
            yield Point(start, f"a broker that is away for {length} when it starts")
            later = self._arranged(events[0], BrokerOutage(self._agent, length), *events)
            yield Point(later, f"a broker that is away for {length}")

    def _covering(self) -> list[SendSignal]:
        """Enough signals to reach each of its subscriptions."""
        seen: set[str] = set()
        needed = []
        for signal in self.signals():
            if subjects := {each.subject for each in self._inputs(self._arranged(signal))} - seen:
                seen |= subjects
                needed.append(signal)
        return needed


def input_name(received: Received) -> str:
    return f'its input {received.n} on "{received.subject}"' if received.n > 1 else f'its input on "{received.subject}"'


def _without_acks(effects: list[InputEffect]) -> list[InputEffect]:
    return [effect for effect in effects if effect.kind != "ack"]


def gap_in_words(effects: list[InputEffect], effect: InputEffect, side: str) -> str:
    index = effects.index(effect)
    if side == "before":
        return f"just before its {_effect_name(effect, effects)}"
    if index + 1 < len(effects):
        return f"between its {_effect_name(effect, effects)} and its {_effect_name(effects[index + 1], effects)}"
    return f"just after its {_effect_name(effect, effects)}"


def _effect_name(effect: InputEffect, effects: list[InputEffect]) -> str:
    number = f" {effect.k}" if sum(other.kind == effect.kind for other in effects) > 1 else ""
    if effect.kind == "publish":
        return f"reply{number}" if is_inbox(effect.subject) else f"publish{number} on {effect.subject}"
    return f"call{number} to {effect.subject}" if effect.kind == "call" else f"{effect.kind}{number}"
