"""Our step definitions: which one a text belongs to, and what a scenario's steps say before any of them runs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...contract import Contract
from ...errors import CannotTell
from ...features.files import is_generated
from ...scenario.case import Case, CaseBuilder, agent_of
from ...scenario.events import Event
from ...scenario.phrase import Phrase, Reading
from ...scenario.phrases import SURVIVES
from .behave_internals import project_has_step


class Role(Enum):
    """What a definition's action takes before its arguments, and what it returns."""

    ARRANGEMENT = auto()
    """Takes the CaseBuilder. It only describes the case, so that the case can be known beforehand."""
    EVENT = auto()
    """Returns the Event that the fleet is to undergo, or a tuple of them."""
    EXPECTATION = auto()
    """Returns what the snapshot has to show."""
    SIDE_STEP = auto()
    """Takes the Session, and returns what to do to the SimFleet. Replays of the scenario do that too."""
    OTHER = auto()
    """Takes the Session."""


@dataclass(frozen=True, eq=False)
class Definition:
    keyword: str
    phrase: Phrase
    role: Role
    action: Callable[..., Any]
    is_checked: bool = False
    """Of an event: the step fails unless it has had the outcome that the contract predicts."""

    def events(self, arguments: dict[str, Any], doc_string: str | None) -> tuple[Event, ...]:
        event: Event | tuple[Event, ...] = self.action(**arguments)
        if isinstance(event, tuple):
            return event
        return (event.with_doc_string(str(doc_string)) if doc_string else event,)


class OurStep(NamedTuple):
    definition: Definition
    arguments: dict[str, Any]
    doc_string: str | None


STREAMED_FILE = "streamed.feature"
"""The name of generated rows that no file holds."""
DEFINITIONS: list[Definition] = []
_fleet_names: set[str] = set()


def use_fleet_names(names: frozenset[str]) -> None:
    """The agents, groups and stubs of the contract in use."""
    _fleet_names.clear()
    _fleet_names.update(names)
    find_definition.cache_clear()


@lru_cache(maxsize=1024)
def find_definition(keyword: str, text: str) -> tuple[Definition, Reading] | None:
    """Of two that match, the later one is the more specific."""
    for definition in reversed(DEFINITIONS):
        reading = definition.phrase.read(text) if definition.keyword == keyword else None
        if reading and (_is_about_the_fleet(reading) or not project_has_step(keyword, text)):
            return definition, reading
    return None


def _is_about_the_fleet(reading: Reading) -> bool:
    names = [reading.arguments[key] for key in ("agent", "group", "stub") if key in reading.arguments]
    names += reading.arguments.get("agents", ()) if "group" not in reading.arguments else ()
    return all(name in _fleet_names or agent_of(name) in _fleet_names for name in names)


def is_the_projects(scenario: Any) -> bool:
    """The project's own steps can run all of it, so it gets none of ours, even where the words are the same."""
    if not all(project_has_step(step.step_type, step.name) for step in scenario.all_steps):
        return False
    file = Path(scenario.filename)
    return not is_generated(file) and (file.name != STREAMED_FILE or file.exists())


def our_steps(scenario: Any) -> list[OurStep | None]:
    """For each of its steps, the definition of ours that behave will run."""
    is_foreign, found = is_the_projects(scenario), []
    for step in scenario.all_steps:
        match = None if is_foreign else find_definition(step.step_type, step.name)
        found.append(OurStep(match[0], match[1].arguments, step.text) if match else None)
    return found


def has_our_steps(scenario: Any) -> bool:
    return any(our_steps(scenario))


def has_step(scenario: Any, phrase: Phrase) -> bool:
    return any(step and step.definition.phrase is phrase for step in our_steps(scenario))


def planned_case(contract: Contract, scenario: Any) -> Case | None:
    """The case that a scenario's steps describe, before any of them runs.

    `None` if they contradict the contract, and for a claim, which runs many.
    """
    builder = CaseBuilder(contract)
    try:
        for definition, arguments, doc_string in filter(None, our_steps(scenario)):
            if definition.phrase is SURVIVES:
                return None
            if definition.role is Role.ARRANGEMENT:
                definition.action(builder, **definition.phrase.with_list(arguments, doc_string))
            elif definition.role is Role.EVENT:
                builder.then(*definition.events(arguments, doc_string))
        return builder.build()
    except CannotTell:
        return None
