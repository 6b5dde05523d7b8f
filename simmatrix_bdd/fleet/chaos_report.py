"""From a failed chaos scenario to the fewest of its faults that fail in the same way, as Gherkin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..errors import CannotTell, FleetFailure
from ..scenario.case import CaseBuilder
from ..scenario.events import RECOVER, Event, Recover
from ..scenario.gherkin import Step, indented, step_lines
from ..scenario.shrink import shrink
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

    def as_step(self) -> Step:
        return Step("When", self.text)


@dataclass(frozen=True)
class ChaosReport:
    """Every candidate runs on a fresh fleet, as exactly the case that its printed scenario describes."""

    failed: SimFleet
    failure: FleetFailure
    arranged: CaseBuilder
    opening: Sequence[Step]
    """The steps before the first event."""
    side_steps: Sequence[SideStep]

    def text(self) -> str:
        chaos = f"Chaos with seed {self.failed.seed}"
        drawn = tuple(index for index, played in enumerate(self.failed.player.played) if played.drawn)
        if not self._fails(drawn):
            return f"{chaos} did not fail in the same way when it was replayed. It was:\n{self._gherkin(drawn)}"
        replays = _REPLAYS_ON_VIRTUAL_TIME if self.failed.backend == "in-process" else _REPLAYS_ON_REAL_TIME
        kept, is_smallest = shrink(drawn, self._fails, replays - 1)
        claim = "the fewest" if is_smallest else "the fewest found in the replays allowed"
        return f"{chaos} shrinks to {len(kept)} of its {len(drawn)} faults, {claim}:\n{self._gherkin(kept)}"

    def _steps(self, kept: Kept) -> Iterator[Event | SideStep]:
        """From the fleet's start on."""
        all_played = self.failed.player.played
        for index, played in enumerate(all_played):
            yield from (step for step in self.side_steps if step.after == index)
            if index in kept or not played.drawn:
                yield from played.events
        if not isinstance(all_played[-1].events[-1], Recover):
            yield RECOVER

    def _fails(self, kept: Kept) -> bool:
        first, steps = self.failed, list(self._steps(kept))
        timeline = [step for step in steps if isinstance(step, Event) and not isinstance(step, Recover)]
        case = replace(self.arranged, timeline=timeline).build()
        fleet = SimFleet(first.contract, case, backend=first.backend, seed=first.seed, restore=first.restore)
        try:
            for early in self.side_steps:
                if early.after is None:
                    early.action(fleet)
            with fleet:
                for step in steps:
                    if isinstance(step, SideStep):
                        step.action(fleet)
                    else:
                        fleet.apply(step)
        except FleetFailure as failure:
            return failure.symptoms <= self.failure.symptoms
        except CannotTell:
            return False
        return False

    def _gherkin(self, kept: Kept) -> str:
        steps = [*self.opening, *(step.as_step() for step in self._steps(kept))]
        title = f"Scenario: Recovery from what chaos found with seed {self.failed.seed}"
        return "\n".join(indented([title, *indented(step_lines(steps))]))
