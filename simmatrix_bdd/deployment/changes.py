"""Carries out the events that the oracle follows, and notes in the history all that the harness does."""

from collections.abc import Callable

from ..history.entries import Action
from ..predict.oracle import Outcome
from ..scenario import events
from ..scenario.events import Event
from .deployment import Deployment


def note(deployment: Deployment, event: Event, text: str = "", *, begins_a_fault: bool = False) -> None:
    state, history = deployment.state, deployment.history
    action = Action(
        history.new_id(),
        deployment.world.now(),
        event,
        text or str(event),
        under_faults=bool(deployment.lasting_faults),
        incomplete=state.is_incomplete,
        begins_a_fault=begins_a_fault,
    )
    history.actions.append(action)


def carry_out(deployment: Deployment, event: Event, start: Callable[[list[str]], None] | None = None) -> Outcome:
    """Does not wait for the event's effects, and returns what they should be. `start` starts instances another way."""
    state = deployment.state
    if isinstance(event, events.SendSignal):
        deployment.await_ready()
    before = set(state.running)
    predicted = deployment.oracle.apply(event)
    deployment.history.excused |= predicted.stranded
    changed = [instance for instance in state.host if (instance in before) != (instance in state.running)]
    note(deployment, event)
    if deployment.stubs:
        deployment.stubs.follow(state.stubs)
    match event:
        case events.SendSignal():
            deployment.send(event)
        case events.Start():
            (start or deployment.start)(changed)
        case events.Stop():
            for instance in deployment.stop(changed):
                note(deployment, events.Kill(instance), f"{instance} outlived SIGTERM and was killed")
            deployment.kill(changed)
        case events.Kill():
            deployment.kill(changed)
        case events.Cut(target):
            deployment.world.cut(state.host_of(target))
            deployment.await_ready()
        case events.Reconnect(target):
            deployment.world.reconnect(state.host_of(target))
            deployment.await_ready()
    return predicted
