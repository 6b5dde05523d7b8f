"""Says where an agent was when a trouble struck, and what usually mends that kind of defect."""

import linecache
import os
from collections.abc import Iterator
from pathlib import Path

from ..deployment import Deployment
from ..errors import FleetFailure
from ..faults.base import Fault
from ..faults.gate import all_gates
from ..history.entries import Place
from ..history.output.text import printable
from ..history.timeline import Happening, Timeline, timeline_of
from ..scenario.case import agent_of

_LONGEST_LINE = 160


def advise(failure: FleetFailure, fleet: Deployment) -> None:
    """Saying it twice changes nothing."""
    advice = failure.advice
    remedies = [
        action.event.remedy(failure.harm) for action in fleet.history.actions if isinstance(action.event, Fault)
    ]
    remedies += [gate.advice for gate in all_gates(fleet) if gate.is_over]
    advice.remedies = list(dict.fromkeys(filter(None, remedies)))
    if at := _at_the_trouble(timeline_of(fleet.history)):
        when = "When the trouble struck" if at.kind == "trouble" else "For its first effect after the trouble"
        advice.place = [f"{when}, {at.sender} was at:", *_lines(at.place, fleet.contract.folder)]


def _lines(place: Place | None, folder: Path) -> Iterator[str]:
    while place:
        code = linecache.getline(place.file, place.line).strip()[:_LONGEST_LINE]
        yield printable(f"{os.path.relpath(place.file, folder)}:{place.line}  {code}")
        place = place.caller


def _at_the_trouble(timeline: Timeline) -> Happening | None:
    """A trouble in the midst of the agent's work says most. Any other has the place of what the agent did next."""
    troubles = [each for each in timeline if each.kind == "trouble"]
    if in_the_midst := [each for each in troubles if each.place]:
        return in_the_midst[0]
    for trouble in troubles:
        effects = [each for each in timeline[timeline.index(trouble) :] if each.is_an_effect and each.place]
        if own := [each for each in effects if trouble.sender in ("", each.sender, agent_of(each.sender))]:
            return own[0]
    return None
