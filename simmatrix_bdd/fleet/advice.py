"""Says where an agent was when a trouble struck, and what usually mends that kind of defect."""

import linecache
import os
from collections.abc import Iterator
from pathlib import Path

from ..deployment import Deployment
from ..errors import FleetFailure
from ..faults import remedies
from ..faults.base import Fault
from ..faults.gate import all_gates
from ..history.entries import Place
from ..history.output.text import printable
from ..history.timeline import Timeline, side_by_side, timeline_of
from ..scenario.case import agent_of
from ..scenario.events import Kill, Stop

_LONGEST_LINE = 160


def advise(failure: FleetFailure, fleet: Deployment) -> None:
    """Saying it twice changes nothing."""
    failure.advice.remedies = list(dict.fromkeys(filter(None, _remedies(failure, fleet))))
    if found := telling_place(timeline_of(fleet.history), getattr(failure, "undisturbed", ())):
        words, place = found
        failure.advice.place = [f"{words} at:", *_lines(place, fleet.contract.folder)]


def _remedies(failure: FleetFailure, fleet: Deployment) -> Iterator[str]:
    for action in fleet.history.actions:
        if isinstance(action.event, Fault):
            yield action.event.remedy(failure.harm)
        elif isinstance(action.event, Stop | Kill) and fleet.comparable and not fleet.case.involves_the_previous:
            yield remedies.REMEMBER
    yield from (gate.advice for gate in all_gates(fleet) if gate.is_over)


def _lines(place: Place | None, folder: Path) -> Iterator[str]:
    while place:
        code = printable(linecache.getline(place.file, place.line)).strip()[:_LONGEST_LINE]
        yield f"{printable(os.path.relpath(place.file, folder))}:{place.line}  {code}"
        place = place.caller


def telling_place(timeline: Timeline, undisturbed: Timeline) -> tuple[str, Place] | None:
    """With the start of a sentence about it. A trouble in the midst of the agent's work says most."""
    troubles = [each for each in timeline if each.kind in ("trouble", "life")]
    for each in troubles:
        if each.place:
            return f"When the trouble struck, {each.sender} was", each.place
    for _, found, differs in side_by_side(undisturbed, timeline) if undisturbed else ():
        if found and differs and found.is_an_effect and found.place:
            return f"For the first effect that the undisturbed run lacks, {found.sender} was", found.place
    for trouble in troubles:
        struck = agent_of(trouble.sender) if trouble.kind == "life" else trouble.sender
        for each in timeline[timeline.index(trouble) :]:
            if each.is_an_effect and each.place and struck in ("", each.sender, agent_of(each.sender)):
                return f"For its first effect after the trouble, {each.sender} was", each.place
    return None
