"""The outcomes that are right after an error, beside the undisturbed one."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...contract import Contract
from ...faults.asks import Asked
from ...faults.troubles.fail import Failing, failings
from ...faults.troubles.lose import Lose
from ...faults.troubles.postpone import Postpone
from ...fleet.simfleet import SimFleet
from ...history.end_state import ANSWERS, EndState
from ...history.entries import Answer
from ...predict.flow import flow_of
from ...scenario.asks import JETSTREAM
from ...scenario.case import agent_of
from ...scenario.events import Event
from ..answers import struck_signals
from ..references import Received
from .out_of_reach import OutOfReach

_BAD_NEWS = re.compile(
    rb"err(?:or)?\b(?!\W+null)|fail|unavailable|busy|retry|try again|refus|reject|(?:ok|success|accepted)\W+false",
    re.IGNORECASE,
)
_NOTICEABLE = 0.1
"""Seconds."""


class Milder(NamedTuple):
    """A trouble that leads to a right outcome."""

    trouble: Event
    words: str
    signal: int = 0
    """The one before which its step stands, counted from 0."""


def refused_signals(fleet: SimFleet, usual: EndState) -> frozenset[int]:
    """The numbers of those that were waiting when an error struck, and were told so."""
    history, refused = fleet.history, set()
    answers = {usual.signal_ids[row["id"]]: row for row in map(dict, usual.changes.get(ANSWERS, ()))}
    for number in struck_signals(fleet.deployment) & answers.keys() if failings(fleet.deployment) else ():
        signal, row = history.signals[number], answers[number]
        answer = history.answers.get(signal.id)
        if _is_refusal(answer, row["status"], row["body"]) if answer else signal.reply:
            refused.add(number)
    return frozenset(refused)


def _is_refusal(answer: Answer, usual_status: int | None, usual_body: bytes) -> bool:
    """A plain reply on the bus has no status, so it goes by its words."""
    if answer.accepted and answer.status is None:
        return bool(set(_BAD_NEWS.findall(answer.body)) - set(_BAD_NEWS.findall(usual_body)))
    return not answer.accepted and (answer.status is None or answer.status != usual_status)


def milder_troubles(fleet: SimFleet, refused: frozenset[int], usual: Sequence[Received]) -> Iterator[list[Milder]]:
    """Each list gives a right outcome. `usual` are the inputs of an undisturbed run."""
    choices: list[list[list[Milder]]] = []
    for number in refused:
        entries = [each for each in usual if each.signal == number and len(each.causes) == 1]
        losses = [Lose(each.agent, each.n, each.subject) for each in entries]
        choices.append([[], [Milder(loss, "without the signal that was refused") for loss in losses]])
    for failing in failings(fleet.deployment):
        if failed := failing.failed:
            signal = max(0, sum(each.time <= failed.time for each in fleet.history.signals) - 1)
            inputs = [each for each in usual if each.signal == signal]
            own = [*_giving_up(failing, failed, signal, inputs), *_delays(failing, failed, inputs)]
            choices.append([[], *([each] for each in own)])
    for chosen in product(*choices):
        if troubles := [each for group in chosen for each in group]:
            yield troubles


def _giving_up(failing: Failing, failed: Asked, signal: int, inputs: Sequence[Received]) -> Iterator[Milder]:
    """The agent may do without that service. So may those that ask it, and so on, since it may pass the error on."""
    calls = [(agent_of(ask.instance), ask.service) for _, ask in failing.entries if ask.service != JETSTREAM]
    pairs = [(failing.trouble.agent, failed.ask.service)]
    for asker, _ in pairs:
        pairs.extend(pair for pair in dict.fromkeys(calls) if pair[1] == asker and pair not in pairs)
    for agent, service in pairs:
        if may_give_up(failing.fleet.contract, agent, service):
            words = f"in which {agent} gives up on {service}"
            yield Milder(OutOfReach(agent, service), words, signal)
            if len(own := [each for each in inputs if each.agent == agent]) > 1:
                yield from (Milder(OutOfReach(agent, service, each.subject, each.n), words) for each in own)


def may_give_up(contract: Contract, agent: str, service: str) -> bool:
    handlers = flow_of(contract).handlers_of[agent]
    has_fallback = any(handler.keys.otherwise and service in handler.needs for handler in handlers)
    return has_fallback or service in contract.agents[agent].gives_up_on


def _delays(failing: Failing, failed: Asked, inputs: Sequence[Received]) -> Iterator[Milder]:
    """A window may close or a hold expire while the agent waits to try again, as if the input had come late."""
    retry = failing.retry()
    if retry and (seconds := retry.time - failed.time) >= _NOTICEABLE:
        for each in inputs:
            if each.agent == failing.trouble.agent:
                yield Milder(Postpone(each.agent, each.n, each.subject, f"{seconds:.1f}s"), "with the same delay")
