"""Collects what a scenario's verdict does not cover, before its fleet is gone."""

from collections.abc import Iterator

from ...checks.promises import reached_promises
from ...faults.base import Fault
from ...faults.troubles.preemption import chooser_of
from ...fleet.simfleet import SimFleet
from ...history.output.capture import LEFT_OUT
from ...history.output.tracebacks import tracebacks_in
from ...report.unchecked import LoggedTraceback
from ...scenario.case import agent_of

_MOST_TRACEBACKS = 5


def notes_on(fleet: SimFleet) -> Iterator[str]:
    deployment = fleet.deployment
    yield from deployment.history.remarks
    yield from fleet.history.doubts
    chooser = chooser_of(deployment)
    for preemption in chooser.preemptions - {choice.preemption for choice in chooser.choices}:
        yield f'"{preemption.sentence()}" did not happen, since it made no such step'
    if played := [name for name in fleet.contract.agents if name in deployment.stand_ins]:
        yield f"stand-ins played {', '.join(played)} on {fleet.backend}, so none of that code ran"
    if types := sorted(fleet.history.flow.types_stored_by(played)):
        yield f"the stored records of {', '.join(types)} went unchecked on {fleet.backend}: stand-ins do not store"
    for instance, output in deployment.outputs().items():
        if LEFT_OUT in output:
            yield f"{agent_of(instance)} wrote more output than is kept, so validators of your own miss the middle"


def reached_in(fleet: SimFleet) -> set[str]:
    """The promises under `sometimes` that had a row when the fleet last settled."""
    settled = fleet.player.snapshots.settled
    return reached_promises(settled) if settled and settled.signals else set()


def logged_tracebacks(fleet: SimFleet) -> list[LoggedTraceback]:
    after_fault = any(isinstance(action.event, Fault) for action in fleet.history.actions)
    found: dict[tuple[str, str], LoggedTraceback] = {}
    for instance, output in fleet.deployment.outputs().items():
        for each in tracebacks_in(output):
            name = agent_of(instance)
            found[name, each.kind] = LoggedTraceback(
                agent=name, kind=each.kind, error=each.error, frames=each.frames, after_fault=after_fault
            )
    return list(found.values())[:_MOST_TRACEBACKS]
