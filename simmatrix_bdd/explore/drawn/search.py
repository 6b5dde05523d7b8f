"""The search: draws signals, runs them undisturbed, and adds troubles one by one where that run shows a chance.

What it does depends on its seed and on the fleet, and never on the time that anything took.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import NamedTuple

from ...backends.simulator.processes.coverage import COVERAGE
from ...contract.keys.claims import Claim
from ...faults.troubles.fail import Fail
from ...faults.troubles.lasting_error import FailAgain, FailFor
from ...scenario.asks import LOST_ANSWERS
from ..references import Setup
from ..schedules import Explorer
from .chances import Chance
from .draw import MOST_TROUBLES, Draw, Move, Trouble, duration
from .drawing import Drawer, Picker
from .judging import Run, run_draw
from .recoveries import Recoveries

_MOST_KEPT, _MOST_STATES = 200, 20_000
_PLAIN_AT_FIRST = 100
"""Troubles are dearer, and grow more likely over so many draws."""
_LONGEST_ERROR = 2 * 3600
_RESTART_AND_WAIT = 0.5
"""How often a wait follows, to show a timer that the restart has lost."""


class Tried(NamedTuple):
    draw: Draw
    run: Run
    is_new: bool
    """It reached new code of the agents, or a new kind of state."""


class Search:
    def __init__(self, setup: Setup, picker: Picker) -> None:
        self._setup, self._picker = setup, picker
        self.drawer = Drawer(setup.contract, setup.backend, self._picker)
        self._kept: list[Draw] = []
        self._states: set[str] = set()
        self._recoveries = Recoveries(picker)

    def __iter__(self) -> Iterator[Tried]:
        """Without end."""
        picker, draws = self._picker, 0
        yield self._try(Draw((Move(1),)))
        while True:
            draws += 1
            yield (base := self._try(draw := self._next_draw()))
            if base.run.fails_undisturbed:
                yield self._try(draw.undisturbed())
            waited = sum(move.wait for move in draw.moves)
            odds = min(1, draws / _PLAIN_AT_FIRST) * self.drawer.cheapness(waited)
            if base.run.has_passed and picker.maybe(odds * 0.4):
                yield from self._races(base)
            if base.run.has_passed and base.run.chances and picker.maybe(odds * 0.5):
                claims = picker.some_of(sorted({chance.claim for chance in base.run.chances}))
                for _ in range(3):
                    yield from self._troubled(base, claims)
                    if self._recoveries and picker.prefers(0.7):
                        yield self._try(self._recoveries.next_draw())

    def _next_draw(self) -> Draw:
        """It builds on an undisturbed one more often, since each of those is troubled in several ways afterwards."""
        picker = self._picker
        if not self._kept or not picker.prefers(0.4):
            return self.drawer.fresh()
        kept = picker.random.choice(self._kept)
        return self.drawer.built_on(kept if picker.maybe(0.3) else kept.undisturbed())

    def run(self, draw: Draw) -> tuple[Run, bool]:
        """With whether it reached new code."""
        blocks = len(COVERAGE.reached)
        return run_draw(self._setup, draw), len(COVERAGE.reached) > blocks

    def _try(self, draw: Draw) -> Tried:
        run, has_new_code = self.run(draw)
        is_new = self._has_new_states(run) or has_new_code
        if draw.is_undisturbed:
            self.drawer.learn(draw, run.traits)
        if is_new and run.has_passed and not draw.schedule:
            self._kept = [*self._kept[1 - _MOST_KEPT :], draw]
        return Tried(draw, run, is_new)

    def _has_new_states(self, run: Run) -> bool:
        states = (run.traits.states | run.reached) - self._states if len(self._states) < _MOST_STATES else set()
        self._states |= states
        return bool(states)

    def _races(self, base: Tried) -> Iterator[Tried]:
        """Signals at once, and then with an agent held up where another would get ahead of it."""
        if not (draw := self.drawer.overlapping(base.draw)):
            return
        yield (plain := self._try(draw))
        explorers = [
            Explorer[None](agent, self._picker.random.getrandbits(32)) for agent in self._setup.contract.agents
        ]
        since = plain.run.traits.overlap_began
        for explorer in explorers if plain.run.has_passed else ():
            explorer.learn(None, (), [choice for choice in plain.run.choices if choice.step.time >= since])
        for _ in range(3):
            if open_ones := [explorer for explorer in explorers if not explorer.is_exhausted]:
                yield self._try(replace(draw, schedule=self._picker.random.choice(open_ones).next()[1]))

    def _troubled(self, last: Tried, claims: list[Claim]) -> Iterator[Tried]:
        """Each further trouble is chosen from what the run with the earlier ones showed."""
        picker = self._picker
        while len(last.draw.troubles) < MOST_TROUBLES and (chance := self._next_chance(last, claims)):
            yield (last := self._try(last.draw.troubled(chance.move, self._lasting_or_not(chance.trouble))))
            if last.run.has_passed and last.draw.troubles == [chance.trouble]:
                self._recoveries.add(last.draw, chance, last.run.chances, is_new=last.is_new)
            if last.run.has_passed and picker.prefers(_RESTART_AND_WAIT * (chance.claim in ("restarts", "crashes"))):
                yield self._try(self.drawer.with_time_after(last.draw))
            if not last.run.has_passed or picker.maybe(0.6):
                return

    def _next_chance(self, last: Tried, claims: list[Claim]) -> Chance | None:
        picker, draw = self._picker, last.draw
        chances = [each for each in last.run.chances if each.claim in claims]
        if not (chances := [each for each in chances if draw.is_free_for(each.move, each.trouble)]):
            return None
        sizes = Counter(each.claim for each in chances)
        (claim,) = picker.random.choices(list(sizes), [size**0.5 for size in sizes.values()])
        own = [each for each in chances if each.claim == claim]
        return picker.least_tried(own, lambda each: (bool(draw.troubles), draw.move(each.move).kind, each.shape))

    def _lasting_or_not(self, trouble: Trouble) -> Trouble:
        error, picker = trouble[0], self._picker
        if not isinstance(error, Fail) or error.way in LOST_ANSWERS or picker.maybe(0.6):
            return trouble
        if picker.maybe(0.5):
            return (FailAgain(*astuple(error), picker.random.choice((2, 3, 6, 12))),)  # type: ignore[call-arg]
        return (FailFor(*astuple(error), duration(self.drawer.next_wait(error.target, _LONGEST_ERROR))),)  # type: ignore[call-arg]
