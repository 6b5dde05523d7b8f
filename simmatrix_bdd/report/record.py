"""What is kept of a scenario once its fleet is gone. It is attached to behave's scenario, as `simmatrix`."""

from dataclasses import dataclass, field
from typing import Any

from ..errors import Circumstances, Verdict
from ..history.output.text import printable
from ..history.record import History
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

    history: History
    outputs: dict[str, str]
    title: str = ""
    items: list[tuple[str, Any, Any]] = field(default_factory=list)
    """Each item that the failed check compared: its name, what was expected and what was found."""

    @classmethod
    def of(cls, history: History, outputs: dict[str, str]) -> "Evidence":
        return cls(history, {instance: printable(text)[-4000:] for instance, text in outputs.items() if text})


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
