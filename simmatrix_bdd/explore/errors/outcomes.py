"""The outcomes that are right after an error, beside the undisturbed one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ...checks.end_states.compare import Difference
from ...checks.end_states.lines import tally
from ...contract import Contract
from ...deployment import Deployment
from ...faults.asks import Asked
from ...faults.troubles.fail import Failing, failings
from ...faults.troubles.lose import Lose
from ...faults.troubles.postpone import Postpone
from ...fleet.simfleet import SimFleet
from ...history.end_state import BusEffect, EndState, Part
from ...predict.flow import flow_of
from ...scenario.asks import JETSTREAM, Ask
from ...scenario.case import agent_of
from ...scenario.events import Event
from ...stubs.http_errors import READS
from ..references import Received
from .out_of_reach import OutOfReach

_NOTICEABLE = 0.1
"""Seconds."""


class Milder(NamedTuple):
    """A trouble that leads to a right outcome."""

    trouble: Event
    words: str
    signal: int = 0
    """The one before which its step stands, counted from 0."""
    only_in: str = ""
    """A store. The outcome is right only if it differs from the undisturbed one nowhere else."""
    one_of: frozenset[BusEffect] = frozenset()
    """If there are any, the outcome is right only with one of them."""

    def allows(self, outcome: EndState, differing: Sequence[Part]) -> bool:
        """`differing` are the parts in which it is not the undisturbed one."""
        is_within = not self.only_in or all(part.store == self.only_in for part in differing)
        return is_within and (not self.one_of or not self.one_of.isdisjoint(outcome.effects))


def milder_troubles(fleet: SimFleet, refused: frozenset[int], usual: Sequence[Received]) -> Iterator[list[Milder]]:
    """Each list gives a right outcome. `usual` are the inputs of an undisturbed run."""
    choices: list[list[list[Milder]]] = []
    for number in refused:
        entries = [each for each in usual if each.signal == number and each.is_the_signal]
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
    contract, pairs = failing.fleet.contract, [(failing.trouble.agent, failed.ask.service)]
    for asker, _ in pairs:
        pairs.extend(pair for pair in dict.fromkeys(calls) if pair[1] == asker and pair not in pairs)
    for agent, service in pairs:
        if may_give_up(contract, agent, service):
            words = f"in which {agent} gives up on {service}"
            store = "" if service in contract.stubs or service in contract.agents else service
            whole = Milder(OutOfReach(agent, service), words, signal, store, _fallbacks(contract, agent, service))
            yield whole
            if len(own := [each for each in inputs if each.agent == agent]) > 1:
                for each in own:
                    yield whole._replace(trouble=OutOfReach(agent, service, each.subject, each.n), signal=0)
    if failed.ask.service in _named_by(failing) and _is_a_lookup(failing, failed.ask):
        once = replace(failing.trouble, way=failed.ask.ways[0])
        yield Milder(once, f"in which {failing.trouble.agent} does without that one answer")


def _is_a_lookup(failing: Failing, ask: Ask) -> bool:
    """That leaves nothing half done at the service. A connection is for one if the agent calls for nothing else."""
    own = [each for _, each in failing.entries if (each.instance, each.service) == (ask.instance, ask.service)]
    calls = [each for each in (own if ask.kind == "connection" else [ask]) if each.kind == "call"]
    return bool(calls) and all(each.action.startswith(READS) for each in calls)


def _named_by(failing: Failing) -> Sequence[str]:
    return failing.fleet.contract.agents[failing.trouble.agent].gives_up_on


def lacks_only_what_was_given_up(fleet: Deployment, differences: Sequence[Difference]) -> bool:
    """A store in `gives_up_on`, such as a cache, may have got some of its rows and not others. None may be wrong."""
    stores = {
        name for each in failings(fleet) for name in _named_by(each) if each.failed and each.failed.ask.service == name
    }
    return all(
        each.part.store in stores and each.kind == "rows" and Counter(tally(each.found)) < Counter(tally(each.wanted))
        for each in differences
    )


def _fallbacks(contract: Contract, agent: str, service: str) -> frozenset[BusEffect]:
    """To give up by `otherwise` is to publish that, unless it depends on the signal."""
    handlers = [handler for handler in flow_of(contract).handlers_of[agent] if service in handler.needs]
    products = [product for handler in handlers for product in handler.products if product.is_fallback]
    is_sure = all(product.when is True and isinstance(product.times, int) for product in products)
    if not is_sure or service in contract.agents[agent].gives_up_on:
        return frozenset()
    return frozenset(BusEffect(agent, f"published on {product.subject}") for product in products)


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
