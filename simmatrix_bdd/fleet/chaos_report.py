"""From a failed chaos scenario to the fewest of its faults that fail in the same way, as Gherkin."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from ..checks.counts import Mismatch
from ..errors import CannotTell, FleetFailure
from ..faults import FAULTS, say_event
from ..scenario.case import CaseBuilder
from ..scenario.events import RECOVER, Event, Recover, Strike
from .simfleet import SimFleet

_REPLAYS_ON_VIRTUAL_TIME, _REPLAYS_ON_REAL_TIME = 400, 16
Kept = tuple[int, ...]
"""The drawn faults that a replay has, by their place among all that was played."""


@dataclass(frozen=True)
class SideStep:
    """A step that changes what surrounds the fleet and is no event, such as a reply of the scripted model."""

    text: str
    action: Callable[[SimFleet], None]
    after: int | None
    """How much had been played before it. `None` if the fleet had not started."""


@dataclass(frozen=True)
class Setting:
    """All of a scenario but its events."""

    arranged: CaseBuilder
    opening: Sequence[tuple[str, str]]
    """The keyword and the text of each step before the first event."""
    side_steps: Sequence[SideStep]


class _OutOfReplays(Exception):
    pass


class Shrinker:
    """Every candidate runs on a fresh fleet, as exactly the case that its printed scenario describes."""

    def __init__(self, failed: SimFleet, failure: FleetFailure, setting: Setting) -> None:
        self._failed, self._symptoms, self._setting = failed, _symptoms(failure), setting
        self._played = failed.interpreter.played
        self._drawn = tuple(index for index, played in enumerate(self._played) if played.drawn)
        self._budget = _REPLAYS_ON_VIRTUAL_TIME if failed.backend == "in-process" else _REPLAYS_ON_REAL_TIME
        self._tried: dict[Kept, bool] = {}

    def report(self) -> str:
        chaos = f"Chaos with seed {self._failed.seed}"
        if not self._fails(self._drawn):
            return f"{chaos} did not fail in the same way when it was replayed. It was:\n{self._gherkin(self._drawn)}"
        claim = "the fewest found in the replays allowed"
        with suppress(_OutOfReplays):
            self._search()
            claim = "the fewest"
        kept = self._smallest()
        return f"{chaos} shrinks to {len(kept)} of its {len(self._drawn)} faults, {claim}:\n{self._gherkin(kept)}"

    def _search(self) -> None:
        """None or one fault is usually enough. Else leave out one after another, then look for fewer still."""
        if self._any_fails(size=0) or self._any_fails(size=1):
            return
        for index in self._drawn:
            self._fails(tuple(other for other in self._smallest() if other != index))
        for size in range(2, len(self._smallest())):
            if self._any_fails(size):
                return

    def _smallest(self) -> Kept:
        return min((kept for kept, fails in self._tried.items() if fails), key=len)

    def _any_fails(self, size: int) -> bool:
        return any(map(self._fails, combinations(self._drawn, size)))

    def _fails(self, kept: Kept) -> bool:
        if kept not in self._tried:
            if len(self._tried) >= self._budget:
                raise _OutOfReplays
            self._tried[kept] = self._replay(list(self._steps(kept)))
        return self._tried[kept]

    def _steps(self, kept: Kept) -> Iterator[Event | SideStep]:
        """From the fleet's start on."""
        for index, played in enumerate(self._played):
            yield from (step for step in self._setting.side_steps if step.after == index)
            if index in kept or not played.drawn:
                yield from played.events
        if not isinstance(self._played[-1].events[-1], Recover):
            yield RECOVER

    def _replay(self, steps: list[Event | SideStep]) -> bool:
        first = self._failed
        timeline = [step for step in steps if isinstance(step, Event) and not isinstance(step, Recover)]
        case = replace(self._setting.arranged, timeline=timeline).build()
        fleet = SimFleet(first.contract, case, backend=first.backend, seed=first.seed, restore=first.restore)
        try:
            for early in self._setting.side_steps:
                if early.after is None:
                    early.action(fleet)
            with fleet:
                for step in steps:
                    if isinstance(step, SideStep):
                        step.action(fleet)
                    else:
                        fleet.apply(step)
        except FleetFailure as failure:
            return _symptoms(failure) <= self._symptoms
        except CannotTell:
            return False
        return False

    def _gherkin(self, kept: Kept) -> str:
        steps = [*self._setting.opening, *map(_worded, self._steps(kept))]
        lines, last = [f"  Scenario: Recovery from what chaos found with seed {self._failed.seed}"], None
        for keyword, text in steps:
            lines.append(f"    {'And' if keyword == last else keyword} {text}".replace("\n", "\n      "))
            last = keyword
        return "\n".join(lines)


def _worded(step: Event | SideStep) -> tuple[str, str]:
    if isinstance(step, SideStep):
        return "When", step.text
    text = str(say_event(step))
    if isinstance(step, Strike) and FAULTS[step.fault].detail_is_doc_string and step.detail:
        text += f'\n"""\n{step.detail}\n"""'
    return "Then" if isinstance(step, Recover) else "When", text


def _symptoms(failure: FleetFailure) -> set[str]:
    """What makes it this failure and no other. One with only some of these is the same defect, less widely seen."""
    if isinstance(failure, Mismatch):
        return {f"{failure.title}: {difference}" for difference in failure.differences}
    first, *rest = re.sub(r"\b[\w-]*\d[\w-]*", _without_numbers, str(failure)).splitlines()
    last_error = [line.strip().partition(":")[0] for line in rest if re.match(r"\s*[\w.]+(Error|Exception)\b", line)]
    return {" ".join([first, *last_error[-1:]])}


def _without_numbers(word: re.Match[str]) -> str:
    """Ids, counts and times differ from one replay to the next. An instance's agent does not."""
    agent, _, number = word[0].rpartition("-")
    return agent if number.isdigit() and len(number) < 4 else "#"
