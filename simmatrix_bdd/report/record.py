"""What is kept of a scenario once its fleet is gone. It is attached to behave's scenario, as `simmatrix`."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..checks.counts import Mismatch
from ..errors import Advice, CannotTell, Circumstances, FleetFailure, Verdict
from ..explore.other_runs import OtherRuns
from ..explore.trial import EndStateDiffers
from ..faults.base import Trouble
from ..fleet.simfleet import SimFleet
from ..history.output.text import printable
from ..history.timeline import Timeline, timeline_of
from ..scenario.case import Case
from .unchecked import LoggedTraceback
from .values import ScenarioValues


@dataclass(frozen=True)
class ValidatorResult:
    name: str
    outcome: Verdict
    message: str = ""


@dataclass
class Evidence:
    """Kept only where something did not pass."""

    timeline: Timeline
    outputs: dict[str, str]
    title: str = ""
    items: list[tuple[str, Any, Any]] = field(default_factory=list)
    """Each item that the failed check compared: its name, what was expected and what was found."""
    undisturbed: Timeline = ()
    advice: Advice | None = None
    """The failure's own, to which more may still be added."""
    kept: list[str] = field(default_factory=list)
    """Its files, in the folder of the run."""

    @classmethod
    def of(cls, fleet: SimFleet, failure: BaseException | None) -> "Evidence":
        outputs = {instance: printable(text)[-4000:] for instance, text in fleet.deployment.outputs().items() if text}
        evidence = cls(timeline_of(fleet.history), outputs)
        evidence.advice = failure.advice if isinstance(failure, FleetFailure) else None
        if isinstance(failure, Mismatch):
            evidence.title, evidence.items = failure.title, failure.items
        elif isinstance(failure, FleetFailure):
            evidence.undisturbed = _undisturbed(fleet, failure)
        return evidence


def _undisturbed(fleet: SimFleet, failure: FleetFailure) -> Timeline:
    if isinstance(failure, EndStateDiffers):
        return failure.undisturbed
    is_troubled = any(isinstance(action.event, Trouble) for action in fleet.history.actions)
    if is_troubled and fleet.history.signals and fleet.deployment.comparable:
        with suppress(FleetFailure, CannotTell):  # the page does without
            return OtherRuns(fleet).usual().state().timeline
    return ()


@dataclass
class Record:
    backend: str
    seed: int
    case: Case | None = None
    """`None` when the Given steps do not make one."""
    message: str = ""
    """Why it failed, broke or was skipped, when one of our steps or hooks knows."""
    pending: str | None = None
    """The reason of the pending entry that it falls under."""
    validators: list[ValidatorResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What went unchecked."""
    tracebacks: list[LoggedTraceback] = field(default_factory=list)
    """Kept only where the scenario passed."""
    warm: list[str] = field(default_factory=list)
    """The instances that came from a warm interpreter."""
    was_held_up: bool = False
    """A loaded machine kept its fleet from running."""
    circumstances: Circumstances | None = None
    """Of what went wrong in one of our steps, on real time."""
    evidence: Evidence | None = None
    values: ScenarioValues = field(default_factory=ScenarioValues)
