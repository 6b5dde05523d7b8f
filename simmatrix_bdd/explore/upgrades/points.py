"""The points of `upgrades`: those of one agent's switch, of the migration, and of a whole rollout."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import NamedTuple

from ...errors import FleetFailure, PointMissed
from ...faults.troubles.upgrade import (
    SWITCHES,
    InTurn,
    Migrate,
    RollBack,
    RollBackAfter,
    RollBackBefore,
    Upgrade,
    UpgradeAfter,
    UpgradeBefore,
)
from ...fleet.observe import observations_of_both_versions
from ...history.observed_flow import ObservedFlow
from ...plurals import first_few
from ...predict.flow import flow_of
from ...scenario.case import CaseBuilder
from ...scenario.events import SIGNAL, Event, SendSignal
from ..journeys.events import Events
from ..points import Point, Points, gap_in_words, input_name
from ..references import FailsUndisturbed, Received, Reference, Setup, reference, undisturbed
from .orders import Switch

_MOST_COMMITS = 4


class Story(NamedTuple):
    events: Events
    along: str = ""
    """For a journey, the end of a point's words."""


class UpgradePoints(Points):
    def __init__(self, setup: Setup, agent: str) -> None:
        super().__init__(setup, agent)
        self._changed = setup.releases.changed

    @cached_property
    def _signals(self) -> list[SendSignal]:
        """An agent that gets no message may work on what others store."""
        return self.signals() or self.all_signals

    @cached_property
    def all_signals(self) -> list[SendSignal]:
        return [SIGNAL, *map(SendSignal, self._contract.opening_signals)]

    @cached_property
    def _journeys(self) -> list[Story]:
        stories = (Story(self._journey(title), f', along "{title}"') for title in self._contract.journeys)
        return [story for story in stories if story.events]

    def _whole(self, signals: Sequence[SendSignal]) -> list[Story]:
        return [*(Story((signal,)) for signal in signals), *self._journeys]

    def _divided(self, signals: Sequence[SendSignal]) -> Iterator[tuple[Events, Events, str]]:
        yield from (((first,), (second,), "") for first, second in product(signals, repeat=2))
        for events, along in self._journeys:
            yield from ((events[:index], events[index:], along) for index in range(1, len(events)))

    def of_switch(self, switch: Switch) -> Iterator[Point]:
        behind = set(self._changed) - switch.ahead - {self._agent}
        old, signals = {*behind, self._agent}, self._signals
        noun = "a rollback" if switch.is_back else "an upgrade"
        others = _while_others(switch.ahead, behind)
        opening: Events = (Upgrade(self._agent),) if switch.is_back else ()
        whole = RollBack if switch.is_back else Upgrade
        if not switch.is_back:
            yield from self._side_by_side(switch.ahead, behind)
        for before, after, along in self._divided(signals):
            events = *opening, *before, whole(self._agent), *after
            yield from self._point(old, events, f"{noun} between two signals{others}{along}")
        for story, along in self._whole(signals):
            for trouble, moment in self._at_inputs(old, opening, story, is_back=switch.is_back):
                yield from self._point(old, (*opening, trouble, *story), f"{noun} {moment}{others}{along}")
        if not switch.is_back and self._shares_a_queue:
            yield from self._sharing(old, others)

    def _at_inputs(
        self, old: Collection[str], opening: Events, story: Events, *, is_back: bool
    ) -> Iterator[tuple[Event, str]]:
        """Before each, and after each commit that leaves something to be done for it."""
        before, after = (RollBackBefore, RollBackAfter) if is_back else (UpgradeBefore, UpgradeAfter)
        inputs, by_input = self._inputs_in(old, (*opening, *story)), {}
        for each in inputs:
            yield before(self._agent, each.n, each.subject), f"while {input_name(each)} waits"
        if inputs and self._can_hold_up:
            with suppress(FleetFailure, PointMissed):
                by_input = self._effects_by_input(lambda *events: self._at_versions(old, (*opening, *events)), story)
        for each in inputs:
            effects = by_input.get((each.subject, each.n), [])
            for commit in self._ends([one for one in effects[:-1] if one.kind == "commit"], _MOST_COMMITS, "commits"):
                moment = f"{gap_in_words(effects, commit, 'after')}, for {input_name(each)}"
                yield after(self._agent, each.n, each.subject, "commit", commit.k), moment

    def _side_by_side(self, ahead: Collection[str], behind: Collection[str]) -> Iterator[Point]:
        for story, along in self._whole(self._signals):
            if behind:
                yield from self._point(behind, story, f"an upgrade before {first_few(sorted(behind))}{along}")
            if ahead:
                words = f"an upgrade after {first_few(sorted(ahead))}{along}"
                yield from self._point([*behind, self._agent], story, words)

    @cached_property
    def _shares_a_queue(self) -> bool:
        """Even with one instance, a deploy may start the new one before it stops the old."""
        contract, agent = self._contract, self._agent
        habits = observations_of_both_versions(contract, self._setup.backend).habits
        is_alone = any(keys.window for keys in self._keys.all_handlers) or agent in flow_of(contract).split_joins
        is_new = agent in self._setup.releases.previous.absent
        return ObservedFlow(contract, habits).agents[agent].queue and not is_alone and not is_new

    def _sharing(self, old: Collection[str], others: str) -> Iterator[Point]:
        for story, along in [*(Story((signal, signal)) for signal in self._signals), *self._journeys]:
            for instance in (f"{self._agent}-1", f"{self._agent}-2"):
                words = f"an old and a new instance that share its queue{others}{along}"
                for point in self._point(old, (Upgrade(instance), InTurn(self._agent), *story), words):
                    point.arranged.counts[self._agent] = 2, 1
                    yield point

    def of_migration(self) -> Iterator[Point]:
        """Also with the new version, whose tables may not be those that a fresh store gets."""
        everybody, templates = self._contract.agents, self._setup.releases.templates
        for story, along in self._whole(self.all_signals):
            yield from self._point(
                everybody, (Migrate(), *story), f"a start of the previous version on the migrated stores{along}"
            )
            yield from self._point((), (Migrate(), *story), f"a start of the new version on the migrated stores{along}")
        for before, after, along in self._halves() if templates.migrated_in_a_case else ():
            words = f"a migration between two signals{along}"
            yield from self._point(everybody, (*before, Migrate(), *after), words, is_migrated=False)

    def of_rollout(self, order: Sequence[str], *, is_back: bool) -> Iterator[Point]:
        """One agent may have to read what another wrote while that was at the other version."""
        for before, after, along in self._halves():
            upgrades = tuple(map(Upgrade, order))
            if is_back:
                events = *upgrades, *before, *map(RollBack, reversed(order)), *after
                yield from self._point(order, events, f"a rollback of the whole fleet between two signals{along}")
            else:
                words = f"an upgrade of the whole fleet between two signals{along}"
                yield from self._point(self._contract.agents, (*before, *upgrades, *after), words, is_migrated=False)

    def _halves(self) -> Iterator[tuple[Events, Events, str]]:
        """Fewer, since each may run the migration."""
        yield from (((signal,), (signal,), "") for signal in self.all_signals)
        yield from self._divided(())

    def _point(self, old: Collection[str], events: Events, words: str, *, is_migrated: bool = True) -> Iterator[Point]:
        """There is none where the previous version fails by itself."""
        try:
            usual = self.reference_for(events).state()
        except PointMissed as reason:
            self.left_out.add(f"some points of upgrades were left out: {reason.summary}")
            return
        arranged = self._at_versions(old, events, is_migrated=is_migrated)
        if usual.left_to_the_successor:
            arranged.then(*(Upgrade(name) for name in _old_at_the_end(old, events) if name in self._changed))
        yield Point(arranged, words)

    def _at_versions(self, old: Collection[str], events: Events, *, is_migrated: bool = True) -> CaseBuilder:
        names = [name for name in self._contract.agents if name in old]
        is_due = is_migrated and len(names) == len(self._contract.agents) and self._setup.releases.templates.changed
        first = [Migrate()] if is_due and Migrate() not in events else []
        return self._arranged(*first, *events).at_previous(names)

    def reference_for(self, events: Events) -> Reference:
        plain = [event for event in events if not event.changes_versions and not isinstance(event, InTurn)]
        return reference(self._setup, undisturbed(self._setup, self._at_versions([self._agent], ()).build(), plain))

    def _inputs_in(self, old: Collection[str], events: Events) -> list[Received]:
        """Without redeliveries. A switch does not wait for those."""
        firsts: dict[object, Received] = {}
        with suppress(FailsUndisturbed):  # the points before have shown that
            for each in reference(self._setup, self._at_versions(old, events).build()).inputs:
                firsts.setdefault((each.agent, each.causes), each)
        return self._some_of(list(firsts.values()))


def _while_others(ahead: Collection[str], behind: Collection[str]) -> str:
    states = [
        f"{first_few(sorted(names))} {state}"
        for names, state in ((ahead, "upgraded"), (behind, "not upgraded"))
        if names
    ]
    return f", with {' and '.join(states)}" if states else ""


def _old_at_the_end(old: Collection[str], events: Sequence[Event]) -> list[str]:
    is_old = dict.fromkeys(sorted(old), True)
    for event in events:
        if isinstance(event, SWITCHES):
            is_old[event.agent] = event.is_back
    return [name for name in is_old if is_old[name]]
