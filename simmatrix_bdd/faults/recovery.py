"""Waits until an agent has dealt with an error. A timeout or a pause before a retry shows nothing on the bus."""

from collections.abc import Callable

from ..bus.nats.protocol import acks
from ..deployment import Deployment, due
from ..deployment.redelivery import redeliver
from ..errors import OutOfTime
from ..scenario.asks import LOST_ANSWERS, Way
from ..scenario.case import agent_of
from .asks import Asked
from .gate import Gate

_VIRTUAL_PATIENCE = 600.0
"""Seconds. Some clients wait five minutes for an answer."""
_ACK_TIMEOUT = 6.0
"""Clients wait five seconds at most for JetStream to confirm an ack, unless told otherwise."""


def patience_after_an_error(fleet: Deployment) -> float:
    timeout = fleet.contract.bus.timeout
    return max(timeout, _VIRTUAL_PATIENCE) if fleet.backend == "in-process" else timeout


def await_recovery(gate: Gate, failed: Asked, way: Way, retry: Callable[[], object]) -> None:
    """What is still missing afterwards, the checks wait for. What may still be doubled has to be awaited here."""
    fleet, ask = gate.fleet, failed.ask
    gate.rest(unless=lambda: fleet.chain.kept_waiting, needs_are_met=False)
    _await_timeout(fleet, failed)
    if way == "never arrives" and fleet.backend != "in-process":
        redeliver(fleet, agent_of(ask.instance))
    _await_inputs_in_hand(gate)
    if way in LOST_ANSWERS:
        knows_at_once = way == "loses its answer" or ask.kind == "call"
        seconds = _ACK_TIMEOUT if ask.kind == "ack" else fleet.contract.bus.timeout
        is_dear = fleet.backend != "in-process" and knows_at_once
        gate.wait(lambda: retry() or (is_dear and _has_finished_an_input(fleet, failed)), seconds)
        _await_inputs_in_hand(gate)


def _await_timeout(fleet: Deployment, failed: Asked) -> None:
    seconds = patience_after_an_error(fleet)
    deadline, agent = fleet.time_limit(seconds), agent_of(failed.ask.instance)
    if fleet.wait_until(lambda: failed.ask not in fleet.chain.kept_waiting, deadline):
        return
    advice = "Give the call a timeout."
    if fleet.backend != "in-process":
        advice += " If it has a longer one, raise bus.timeout."
    raise OutOfTime(
        f"{agent} still waits for the answer after {seconds:g}s. {advice}",
        symptom=f"{agent} has a call with no timeout",
        was_cut_short=deadline.was_cut_short,
    )


def _await_inputs_in_hand(gate: Gate) -> None:
    """On real time, JetStream is asked to deliver again after half the wait, and at once after a restart."""
    fleet = gate.fleet
    patience, restarts = patience_after_an_error(fleet), 0
    deadline = fleet.time_limit(patience)

    def is_done() -> bool:
        return not due.unacknowledged(fleet) and not fleet.signals.is_answer_due(None)

    def is_back() -> bool:
        return len(fleet.restarted) > restarts

    is_hurried = fleet.backend == "in-process"
    while left := deadline.left():
        gate.wait(lambda: is_back() or is_done(), left if is_hurried else min(left, patience / 2))
        if is_back():
            agents = {agent_of(instance) for _, instance, _ in fleet.restarted[restarts:]}
            restarts = len(fleet.restarted)
            fleet.await_ready()
            for agent in sorted(agents):
                redeliver(fleet, agent)
        elif is_done():
            return
        elif not is_hurried:
            is_hurried = True
            redeliver(fleet)
    fleet.blame.gave_up = True
    for each in due.unacknowledged(fleet):
        fleet.history.remarks.append(
            f"after an error, {agent_of(each.instance)} never acknowledged a message on {each.channel}"
        )


def _has_finished_an_input(fleet: Deployment, failed: Asked) -> bool:
    """Since the error, it has acknowledged a message or answered a signal."""
    history, agent = fleet.history, agent_of(failed.ask.instance)
    acked = [each for each in history.published if acks.effect_of(each.subject, each.payload) == "ack"]
    ends = [(each.time, each.instance) for each in acked]
    ends += [(each.time, each.instance or "") for each in history.answers.values()]
    return any(time >= failed.time and agent_of(instance) == agent for time, instance in ends)
