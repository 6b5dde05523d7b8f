"""Says where an agent was when a trouble struck, and what usually mends that kind of defect."""

import linecache
import os
from collections.abc import Iterator
from pathlib import Path

from ..bus.nats.protocol import acks
from ..deployment import Deployment
from ..errors import FleetFailure, Harm
from ..faults import remedies
from ..faults.base import Fault
from ..faults.gate import all_gates
from ..history.debts import unanswered_in_the_flow
from ..history.entries import Place
from ..history.output.text import printable
from ..history.timeline import Happening, Timeline, side_by_side, timeline_of
from ..scenario.case import agent_of
from ..scenario.events import Kill, Stop
from .repeats import follows_anothers_repeat, repeated_write

_LONGEST_LINE = 160


def advise(failure: FleetFailure, fleet: Deployment) -> None:
    """Saying it twice changes nothing."""
    timeline = timeline_of(fleet.history)
    failure.advice.remedies = list(dict.fromkeys(filter(None, _remedies(failure, fleet, timeline))))
    if found := telling_place(timeline, failure):
        words, place = found
        failure.advice.place = [f"{words} at:", *_lines(place, fleet.contract.folder)]


def _repeated_write(failure: FleetFailure, timeline: Timeline) -> Happening | None:
    if failure.harm == "lost":
        return None
    return repeated_write(timeline, getattr(failure, "undisturbed", ()), getattr(failure, "parts", ()))


def _remedies(failure: FleetFailure, fleet: Deployment, timeline: Timeline) -> Iterator[str]:
    yield from _remedies_for_lacking_acks(failure, fleet)
    write = _repeated_write(failure, timeline)
    if write and follows_anothers_repeat(write, timeline):
        agent = agent_of(write.sender)
        yield f"Mend {agent}, which got the same message twice and did its work twice. {remedies.IDEMPOTENT}"
    else:
        yield from _remedies_of_the_troubles(fleet, "doubled" if write else failure.harm)
    yield from (gate.advice for gate in all_gates(fleet) if gate.is_over)


def _remedies_for_lacking_acks(failure: FleetFailure, fleet: Deployment) -> Iterator[str]:
    """Only for agents that acknowledge in the undisturbed run, since some consumers need no ack."""
    undisturbed: Timeline = getattr(failure, "undisturbed", ())
    acknowledging = {agent_of(each.sender) for each in undisturbed if each.name == "ack"}
    for each in unanswered_in_the_flow(fleet.history):
        if (agent := agent_of(each.instance)) in acknowledging:
            count = acks.deliveries_in(each.reply)
            times = "once" if count == 1 else f"{count} times"
            yield f'{agent} never acknowledged a message on "{each.channel}", which came {times}. {remedies.DELIVERIES}'


def _remedies_of_the_troubles(fleet: Deployment, harm: Harm) -> Iterator[str]:
    for action in fleet.history.actions:
        if isinstance(action.event, Fault):
            yield action.event.remedy(harm)
        elif isinstance(action.event, Stop | Kill) and fleet.comparable and not fleet.case.involves_the_previous:
            yield remedies.REMEMBER


def _lines(place: Place | None, folder: Path) -> Iterator[str]:
    while place:
        code = printable(linecache.getline(place.file, place.line)).strip()[:_LONGEST_LINE]
        yield f"{printable(os.path.relpath(place.file, folder))}:{place.line}  {code}"
        place = place.caller


def telling_place(timeline: Timeline, failure: FleetFailure) -> tuple[str, Place] | None:
    """With the start of a sentence about it. A trouble in the midst of the agent's work says most."""
    write = _repeated_write(failure, timeline)
    if write and write.place and follows_anothers_repeat(write, timeline):
        return f"For the write that it made twice, {write.sender} was", write.place
    undisturbed: Timeline = getattr(failure, "undisturbed", ())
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
