"""The search: draws signals, runs them undisturbed, and adds troubles one by one where that run shows a chance.

What it does depends on its seed and on the fleet, and never on the time that anything took.
"""

from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

from ...contract.keys.claims import Claim
from ..references import Setup
from ..schedules import Explorer
from .chances import Chance
from .draw import MOST_TROUBLES, Draw, Move
from .drawing import Drawer
from .judging import Run, run_draw
from .overlaps import overlapping
from .picker import Picker
from .recoveries import Recoveries

_MOST_KEPT, _MOST_STATES = 200, 20_000
_PLAIN_AT_FIRST = 80
"""Troubles are dearer, and grow more likely over so many draws."""
_FIRST_WAIT = 600
"""It shows what waits cost."""


class Tried(NamedTuple):
    draw: Draw
    run: Run
    is_new: bool
    """It reached a new kind of state."""


class Search:
    def __init__(self, setup: Setup, picker: Picker) -> None:
        self._setup, self._picker = setup, picker
        self.drawer = Drawer(setup.contract, setup.backend, picker)
        self._kept: list[Draw] = []
        self._states: set[str] = set()
        self._recoveries = Recoveries(picker, self.drawer.waits)

    def __iter__(self) -> Iterator[Tried]:
        """Without end."""
        picker, draws = self._picker, 0
        yield self._try(Draw((Move(1),)))
        if self._setup.backend == "in-process":
            yield self._try(Draw((Move(1), Move(2, wait=_FIRST_WAIT))))
        while True:
            draws += 1
            base = yield from self._try_or_its_beginning(self._next_draw())
            odds = min(1, draws / _PLAIN_AT_FIRST) * self.drawer.waits.cheapness(base.draw.waited)
            if base.run.has_passed and picker.maybe(odds * 0.15):
                yield from self._races(base)
            if base.run.has_passed and base.run.chances and picker.maybe(odds * 0.2):
                yield from self._troubles(base)
            if self._recoveries and picker.prefers(0.5):
                yield self._try(self._recoveries.next_draw())

    def _next_draw(self) -> Draw:
        kept = [draw for draw in self._kept if self.drawer.waits.affords(draw.waited)]
        if kept and self._picker.prefers(0.35):
            return self.drawer.built_on(self._picker.least_tried(kept, repr))
        return self.drawer.fresh()

    def run(self, draw: Draw) -> Run:
        return run_draw(self._setup, draw)

    def _try(self, draw: Draw) -> Tried:
        run = self.run(draw)
        is_new = self._has_new_states(run)
        self.drawer.waits.pay(run.traits)
        if draw.is_undisturbed and run.traits.sent:
            self.drawer.learn(draw, run.traits)
            if is_new and run.has_passed and (essence := self.drawer.essence(draw, run.traits)):
                self._kept = [*self._kept[1 - _MOST_KEPT :], essence]
        return Tried(draw, run, is_new)

    def _try_or_its_beginning(self, draw: Draw) -> Generator[Tried, None, Tried]:
        """Where its end may hide a failure, it runs again without. Returns the last that ran."""
        yield (tried := self._try(draw))
        if tried.run.better_ended_at and not tried.run.failures:
            yield (tried := self._try(draw.up_to(tried.run.better_ended_at)))
        return tried

    def _has_new_states(self, run: Run) -> bool:
        states = (run.traits.states | run.reached) - self._states if len(self._states) < _MOST_STATES else set()
        self._states |= states
        return bool(states)

    def _races(self, base: Tried) -> Iterator[Tried]:
        """Signals at once, and then with an agent held up where another would get ahead of it."""
        if not (draw := overlapping(self._setup.contract, self._picker, base.draw, base.run.traits)):
            return
        yield (plain := self._try(draw))
        if plain.run.has_passed and self._picker.maybe(0.25):
            yield from self._one_after_another(plain, ["crashes", "errors"])
        explorers = [
            Explorer[None](agent, self._picker.random.getrandbits(32)) for agent in self._setup.contract.agents
        ]
        since = plain.run.traits.overlap_began
        for explorer in explorers if plain.run.has_passed else ():
            explorer.learn(None, (), [choice for choice in plain.run.choices if choice.step.time >= since])
        for _ in range(2):
            if open_ones := [explorer for explorer in explorers if not explorer.is_exhausted]:
                yield self._try(replace(draw, schedule=self._picker.random.choice(open_ones).next()[1]))

    def _troubles(self, base: Tried) -> Iterator[Tried]:
        """Several on one draw, since they share the run to compare with. Time after it shows a timer that got lost."""
        picker = self._picker
        draw = self.drawer.essence(base.draw, base.run.traits) if picker.prefers(1) else base.draw
        if draw and picker.prefers(0.4):
            draw = self.drawer.with_time_after(draw)
        if not draw or not picker.maybe(2 * self.drawer.waits.cheapness(draw.waited)):
            return
        if draw != base.draw:
            yield (base := self._try(draw))
        for _ in range(4 if base.run.has_passed and base.run.chances else 0):
            yield from self._one_after_another(base, picker.some_of(sorted({each.claim for each in base.run.chances})))

    def _one_after_another(self, last: Tried, claims: list[Claim]) -> Iterator[Tried]:
        """Each further trouble is chosen from what the run with the earlier ones showed."""
        picker = self._picker
        while len(last.draw.troubles) < MOST_TROUBLES and (chance := self._next_chance(last, claims)):
            lasting = self._recoveries.lasting(chance.trouble) if picker.maybe(0.2) else []
            trouble = picker.random.choice(lasting or [chance.trouble])
            last = yield from self._try_or_its_beginning(last.draw.troubled(chance.move, trouble))
            if last.run.has_passed and last.draw.troubles == [chance.trouble] and not last.draw.overlaps:
                self._recoveries.add(last.draw, chance, last.run.chances, is_new=last.is_new)
            if not last.run.has_passed or picker.prefers(0.6) or picker.maybe(0.4):
                return

    def _next_chance(self, last: Tried, claims: list[Claim]) -> Chance | None:
        picker, draw = self._picker, last.draw
        chances = [each for each in last.run.chances if each.claim in claims]
        if not (chances := [each for each in chances if draw.is_free_for(each.move, each.trouble)]):
            return None
        sizes = Counter(each.claim for each in chances)
        (claim,) = picker.random.choices(list(sizes), [size**0.5 for size in sizes.values()])
        own = [each for each in chances if each.claim == claim]
        shape = picker.least_tried([each.shape for each in own], lambda shape: (bool(draw.troubles), shape))
        own = [each for each in own if each.shape == shape]
        return picker.least_tried(own, lambda each: (draw.move(each.move).kind, shape))
