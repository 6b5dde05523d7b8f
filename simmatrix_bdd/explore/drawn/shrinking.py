"""Takes from a failing draw all that the failure does not need."""

from collections.abc import Iterator
from dataclasses import astuple, fields, replace
from itertools import permutations
from typing import Any

from ...contract.fields import ABSENT
from ...faults.troubles.fail import Fail
from ...faults.troubles.lasting_error import FailAgain, FailFor, LastingError
from ...scenario.case import agent_of
from ..references import Setup
from ..schedules import Explorer
from .draw import Draw, Move, Trouble, duration
from .drawing import Drawer
from .judging import Run, run_draw

_MOST_RUNS = {"in-process": 200, "process": 30, "docker": 30}
_RUNS_FOR_A_VALUE, _SCHEDULES = 30, 6


class Shrinker:
    def __init__(self, setup: Setup, drawer: Drawer, draw: Draw, run: Run) -> None:
        self.draw, self.run = draw, run
        """The smallest so far."""
        self._setup, self._drawer, self._symptoms = setup, drawer, run.symptoms
        self._runs_left = _MOST_RUNS[setup.backend]
        self._passing: set[str] = set()

    def shrink(self) -> bool:
        """False if it ran out of tries."""
        while any(map(self._takes, self._smaller(self.draw))):
            pass
        is_through = self._runs_left > 0
        if self._setup.backend == "in-process":
            for move in self.draw.moves:
                for path, value in move.values.items():
                    self._simplify(move, path, value)
        return is_through

    def _takes(self, candidate: Draw) -> bool:
        """Whether it fails in the same way, and so is the smallest now."""
        if not candidate.is_possible(self._setup.contract):
            return False
        if not self.draw.schedule:
            return self._fails(candidate) is True
        plain = self._fails(replace(candidate, schedule=()))
        if not isinstance(plain, Run):
            return plain
        # A preemption is counted from the first signal, so without a part of the scenario it has another number.
        explorer = Explorer[None](agent_of(self.draw.schedule[0].instance), 0)
        explorer.learn(None, (), plain.choices)
        schedules = (explorer.next()[1] for _ in range(_SCHEDULES) if not explorer.is_exhausted)
        return any(self._fails(replace(candidate, schedule=schedule)) is True for schedule in schedules)

    def _fails(self, candidate: Draw) -> Run | bool:
        """Where it has run and does not, that run."""
        case = candidate.arranged(self._setup.contract).build().id
        if self._runs_left <= 0 or case in self._passing:
            return False
        self._runs_left -= 1
        run = run_draw(self._setup, candidate)
        if run.symptoms & self._symptoms:
            self.draw, self.run = candidate, run
            return True
        self._passing.add(case)
        return run

    def _smaller(self, draw: Draw) -> Iterator[Draw]:
        """What would take most away comes first."""
        if not draw.is_undisturbed:
            yield draw.undisturbed()
        if any(move.values for move in draw.moves):
            yield replace(draw, moves=tuple(replace(move, values={}) for move in draw.moves))
        for move in sorted(draw.moves, key=lambda move: (-move.wait, -move.key)):
            yield draw.without_its_followers(move.key)
            yield draw.without(move.key)
        for one, other in permutations([move for move in draw.moves if move.wait], 2):
            for seconds in [each for each in self._drawer.waits.all() if each >= one.wait + other.wait][:1]:
                yield draw.changed(one.key, wait=seconds).without(other.key)
        for name in draw.instances:
            yield replace(draw, instances={other: n for other, n in draw.instances.items() if other != name})
        for move in draw.moves:
            yield from (draw.changed(move.key, **changes) for changes in self._plainer(move))
            yield from self._with_its_troubles_earlier(draw, move)

    def _plainer(self, move: Move) -> Iterator[dict[str, Any]]:
        if move.is_at_once:
            yield {"is_at_once": False}
        for index, trouble in enumerate(move.troubles):
            before, after = move.troubles[:index], move.troubles[index + 1 :]
            yield {"troubles": before + after}
            yield from ({"troubles": (*before, milder, *after)} for milder in self._milder(trouble))
        for path in move.values:
            yield {"values": {other: value for other, value in move.values.items() if other != path}}
        yield from ({"wait": seconds} for seconds in self._drawer.waits.all() if seconds < move.wait)
        if move.name and not move.follows and not move.values:
            yield {"name": ""}

    def _with_its_troubles_earlier(self, draw: Draw, move: Move) -> Iterator[Draw]:
        """The signals before may only be there because the trouble names an input that they bring too."""
        first = draw.moves[0]
        if move.troubles and move is not first and not first.troubles:
            yield draw.changed(first.key, troubles=move.troubles).without(move.key)

    def _milder(self, trouble: Trouble) -> Iterator[Trouble]:
        if isinstance(error := trouble[0], LastingError):
            once = astuple(error)[: len(fields(Fail))]
            yield (Fail(*once),)
            most = error.times if isinstance(error, FailAgain) else 7
            yield from ((FailAgain(*once, times),) for times in range(2, most))  # type: ignore[call-arg]
            shorter = [seconds for seconds in self._drawer.waits.all() if seconds < error.waits_for]
            yield from ((replace(error, duration=duration(each)),) for each in shorter if isinstance(error, FailFor))

    def _simplify(self, move: Move, path: str, value: Any) -> None:
        def with_value(candidate: Any) -> Draw:
            return self.draw.changed(move.key, values={**self.draw.move(move.key).values, path: candidate})

        def fails(candidate: Any) -> bool:
            return bool(run_draw(self._setup, with_value(candidate)).symptoms & self._symptoms)

        if value is not ABSENT and value is not None:
            values = self._drawer.fields[move.name][path].values
            self._runs_left += 1
            self._fails(with_value(values.simplest(value, fails, _RUNS_FOR_A_VALUE)))
